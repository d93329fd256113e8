"""The hierarchical Dawid-Skene likelihood, term by term. `p` holds the parameters by name."""

from math import exp, log, prod


def answer_probability(p, usual, worker, true, said):
    def weight(a):
        skill = p["skill"][0] + p["class_skill"][true] + p["worker_skill"][worker]
        bias = p["bias"][a] + p["pair_bias"][true][a] + p["worker_bias"][worker][a]
        return usual[true][a] * exp(bias + skill * (a == true))

    return weight(said) / sum(map(weight, range(len(usual))))


def level_probability(p, usual, basis, sides, true, said, level):
    def weight(at):
        curves = zip(p["confidence"], p["class_confidence"][said], basis, strict=True)
        effect = sum((shared + own) * curve[at] for shared, own, curve in curves)
        return usual[said][at] * exp(sides[said == true] * effect)

    return weight(level) / sum(map(weight, range(len(usual[said]))))


def conditional_loss(prior, known, answers):
    """An answer is its unit, whether it is given, and its likelihood under each class."""
    loss = 0
    for unit, logits in enumerate(prior):
        own = [(given, row) for at, given, row in answers if at == unit]
        classes = range(len(logits))
        before = sum(exp(logits[z]) * prod(row[z] for given, row in own if given) for z in classes)
        possible = classes if known[unit] < 0 else [known[unit]]
        after = sum(exp(logits[z]) * prod(row[z] for _, row in own) for z in possible)
        loss -= log(after / before)
    return loss
