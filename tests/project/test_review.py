"""A literature review: duplicates, two screeners, PRISMA's counts, and exports."""

import csv
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import labelworth as lw
from labelworth.evaluation.prisma import recall_curve
from labelworth.project.reports.prisma import review_counts
from tests.project.samples import take

TOPICS = ["soil erosion", "bridge design", "ocean tides", "exercise and mood"]
OPTIONS = [
    *("--task", "text", "--labels", "include,exclude", "--embeddings", "none"),
    *("--goal", "find", "--wanted", "include", "--reasons", "wrong topic,=<b>no trial"),
]


def title(n):
    return f"A long study of {TOPICS[n % 4]}: number {n}"


def abstract(n):
    return f"We looked at {TOPICS[n % 4]} in {n} places for a year, and report what we saw."


@pytest.fixture
def searches(tmp_path):
    """Twelve studies: 0 to 7 in PubMed, which lacks an abstract of 4, and 4 to 11 in Scopus."""
    pubmed, scopus = tmp_path / "pubmed.nbib", tmp_path / "scopus.ris"
    pubmed.write_text(
        "".join(
            f"PMID- {100 + n}\nTI  - {title(n)}.\n"
            + f"AB  - {abstract(n)}\n" * (n != 4)
            + f"FAU - Ito, Kei\nDP  - 2020\nJT  - Studies\nLID - 10.1000/s{n} [doi]\n\n"
            for n in range(8)
        )
    )
    scopus.write_text(
        "".join(
            f"TY  - JOUR\nID  - s{n}\nTI  - {title(n).upper()}\nPY  - 2020\nDB  - Scopus\n"
            f"AB  - {abstract(n)} © 2020 A Publisher.\n"
            + f"DO  - https://doi.org/10.1000/S{n}\n" * (n % 2)
            + "ER  - \n\n"
            for n in range(4, 12)
        ),
        encoding="utf-8",
    )
    return pubmed, scopus


@pytest.fixture
def review(run, searches, tmp_path):
    said = run("init", tmp_path / "p", *searches, *OPTIONS, "--double", "1")
    assert "4 duplicates" in said and "12 items to label" in said
    with lw.open(tmp_path / "p") as project:
        yield project


def truth(text):
    return "include" if "mood" in text.lower() else "exclude"


def exported(run, project, tmp_path):
    run("export", project.path, "-o", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def test_two_screeners_read_each_study_once_and_the_report_counts_it_once(
    review, bench, run, tmp_path
):
    for name in ("ann", "bob"):
        screener, seen = bench(review, name), []
        for _ in range(12):
            item = take(screener)
            seen.append(item.id)
            assert not item.notes and not item.answers
            assert item.columns["year"] == "2020"
            if item.id == "s4":
                assert (item.columns["authors"], item.columns["doi"]) == ("Ito, Kei", "10.1000/s4")
            reasons = {"ann": "exclude: wrong topic", "bob": "exclude: =<b>no trial"}
            answer = "include" if truth(item.text) == "include" else reasons[name]
            special = {("bob", "100"): "include", ("ann", "103"): "maybe", ("bob", "103"): "maybe"}
            if (name, item.id) == ("ann", "101"):
                screener.note("see table 2")
            answer = special.get((name, item.id), answer)
            assert answer in [label.name for label in screener.info.labels]
            screener.submit(answer)
        assert len(set(seen)) == 12 and "s4" in seen and screener.next().reason == "pool"
        screener.close()

    counts, status = review_counts(review.config), run("status", review.path, "--json")
    assert (counts.sources, counts.duplicates) == ({"PubMed": 8, "Scopus": 8}, 4)
    assert (counts.screened, counts.kept, counts.maybe, counts.disputed) == (12, 4, 1, 1)
    assert (status["recall"]["found"], status["disputed"], status["stop"]) == (4, 1, False)
    assert status["by_label"] == {"include": 3, "exclude": 8}
    assert review.learner.training_labels[0] == "include"
    rows = exported(run, review, tmp_path)
    assert [rows["100"][x] for x in ("label", "screening_decision")] == ["", "include"]
    assert [rows["100"][f"decision_of_{x}"] for x in ("ann", "bob")] == ["exclude", "include"]
    assert rows["101"]["screening_notes"] == "ann: see table 2"
    assert rows["103"]["screening_decision"] == "maybe"
    duplicate = [rows["s5"][x] for x in ("label", "duplicate_of", "found_in", "exclusion_reason")]
    assert duplicate == ["exclude", "105", "Scopus", "wrong topic; =<b>no trial"]

    judge = bench(review, "cy")
    assert judge.next_review().id == "100"
    judge.submit("exclude: =<b>no trial")
    paragraph = run("status", review.path, "--json")["recall"]["report"]
    for part in (
        "16 records (PubMed, 8; Scopus, 8)",
        f"labelworth {lw.__version__} removed 4 duplicates",
        "a Gaussian process",
        "by 2 reviewers",
        "1 disagreement between them",
        "12 were screened, 9 excluded and 3 kept",
    ):
        assert part in paragraph
    run("report", review.path, "-o", tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert paragraph in html and "<b>" not in html
    flow = ElementTree.fromstring(html[html.index("<svg") : html.index("</svg>") + 6])
    drawn = " ".join(" ".join(flow.itertext()).split())
    assert "Records excluded (n = 9) wrong topic (n = 8) =<b>no trial (n = 1)" in drawn
    run("export", review.path, "-o", tmp_path / "out.ris")
    assert "N1  - decision_of_bob: include" in (tmp_path / "out.ris").read_text(encoding="utf-8")
    run("import", review.path, tmp_path / "out.csv", "--annotator=cy")
    assert review_counts(review.config).maybe == 1
    run("check", review.path)


def test_undo_shows_the_reason_that_was_given(review, bench):
    ann = bench(review)
    take(ann)
    ann.submit("exclude: wrong topic")
    assert ann.undo().shown == "exclude: wrong topic"


def test_a_review_lists_a_maybe_and_a_reason_as_they_were_given(review, run, bench, tmp_path):
    given = {"ann": "maybe", "bob": "exclude: wrong topic"}
    for name, answer in given.items():
        (tmp_path / f"{name}.csv").write_text(f"id,label\n100,{answer}\n")
        run("import", review.path, tmp_path / f"{name}.csv", "--annotator", name)
    answers = bench(review, "cy").next_review().answers
    assert {answer.annotator: answer.label for answer in answers} == given


@pytest.mark.parametrize("name", ["out.jsonl", "out.json"])
def test_a_project_made_from_a_json_export_merges_the_same_duplicates(review, run, tmp_path, name):
    run("export", review.path, "-o", tmp_path / name)
    run("init", tmp_path / "again", tmp_path / name, "--task=text", "--labels=include,exclude")
    with lw.open(tmp_path / "again") as again:
        assert again.store.copies.originals() == review.store.copies.originals()
        assert again.store.copies.count_later() == 4


def test_a_batch_takes_maybes_reasons_and_notes(review, run, tmp_path):
    path = tmp_path / "batch.jsonl"
    run("next", review.path, "-n", 3, "--annotator", "ann", "-o", path)
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    assert rows[0].keys() >= {"authors", "year", "journal", "doi", "reason", "note"}

    def send(*cells, status=0):
        path.write_text("\n".join(json.dumps(a | b) for a, b in zip(rows, cells, strict=False)))
        return run("import", review.path, path, status=status)

    assert "only an exclusion" in send({"label": "maybe", "reason": "old"}, status=2)
    first = [{"label": "Maybe", "note": "ask"}, {"label": "exclude: Wrong topic"}]
    send(*first, {"label": "exclude", "reason": "too small"})
    send(*first, {"label": "exclude", "reason": "too old"})
    found = [exported(run, review, tmp_path)[row["id"]] for row in rows]
    assert [row["decision_of_ann"] for row in found] == ["maybe", "exclude", "exclude"]
    assert [row["exclusion_reason"] for row in found] == ["", "wrong topic", "too old"]
    assert found[0]["screening_notes"] == "ann: ask"
    assert review.log.accounts()["ann"].items == 3


def test_two_databases_share_their_columns_and_a_finished_search_has_no_audit(run, tmp_path):
    first, second = tmp_path / "a.csv", tmp_path / "b.csv"
    first.write_text("title,abstract,journal,included\nOwls,They hunt.,Birds,1\n")
    rows = "".join(f"{title(n)},{abstract(n)[:30]},Soils,0\n" for n in range(40))
    second.write_text(f"Title,Abstract,Source title,included\n{rows}")
    run("init", tmp_path / "p", first, second, *OPTIONS)
    assert run("status", tmp_path / "p", "--json")["quality"] == []
    with lw.open(tmp_path / "p") as project:
        assert {row["journal"] for row in exported(run, project, tmp_path).values()} == {
            "Birds",
            "Soils",
        }


def test_an_export_has_one_name_for_each_part_and_loses_no_column(run, tmp_path):
    first, second = tmp_path / "ebsco.csv", tmp_path / "scopus.csv"
    first.write_text("title,abstract,source,longDBName,doi\nOwls,They hunt.,Birds,CINAHL,\n")
    second.write_text("Title,Abstract,Source title,source,DOI\nMoss,It grows.,Plants,Scopus,x\n")
    run("init", tmp_path / "p", first, second, *OPTIONS)
    run("export", tmp_path / "p", "-o", tmp_path / "out.jsonl")
    _, moss = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    with lw.open(tmp_path / "p") as project:
        for row in (moss, exported(run, project, tmp_path)["2"]):
            assert (row["title"], row["abstract"], row["doi"]) == ("Moss", "It grows.", "x")
            assert (row["Source title"], row["source"]) == ("Plants", "Scopus")


def test_a_disputed_duplicate_is_counted_in_the_export(review, run, tmp_path):
    for name, answer in (("ann", "include"), ("bob", "exclude")):
        rows = "".join(f"{key},{answer}\n" for key in [*range(100, 108), "s8", "s9", "s10", "s11"])
        (tmp_path / f"{name}.csv").write_text(f"id,label\n{rows}")
        run("import", review.path, tmp_path / f"{name}.csv", "--annotator", name)
    said = run("export", review.path, "-o", tmp_path / "out.csv")
    assert "Wrote 16 items" in said and "given no label: 16 items" in said
    assert run("next", review.path).startswith("Nothing to label: no open item is left.\n12 disp")


def test_python_takes_maybes_and_reasons(review, run, tmp_path):
    learner = review.learner
    learner.teach(review.index_of("100"), "maybe")
    learner.teach_all({review.index_of("101"): "exclude: Wrong topic"})
    assert list(learner.labelled.values()) == ["include", "exclude"]
    with pytest.raises(lw.InputError, match="'perhaps' is not one of"):
        learner.teach(review.index_of("102"), "perhaps: too old")
    rows = exported(run, review, tmp_path)
    assert rows["100"]["screening_decision"] == "maybe"
    assert rows["101"]["exclusion_reason"] == "wrong topic"


def test_a_merge_is_listed_undone_and_made_again(review, run, tmp_path):
    groups = run("duplicates", review.path, "--json")
    assert [[(x["id"], x["matched_by"]) for x in group] for group in groups][:2] == [
        [("s4", None), ("104", "title")],
        [("105", None), ("s5", "DOI")],
    ]
    learner, copy = review.learner, review.index_of("s5")
    learner.teach(review.index_of("105"), "exclude")
    assert review.entry(copy).label == "exclude"
    assert "less 3 duplicates" in run("duplicates", review.path, "--separate", "s5")
    assert review.entry(copy).label is None
    assert copy in [query.index for query in review.learner.query(20)]
    assert review.learner.recall_test().passed_over == 1
    with review.store.writing():
        review.store.items.group_copies()
    assert "less 3 duplicates" in run("duplicates", review.path)
    assert "merged with no other" in run("duplicates", review.path, "--separate", "s5", status=2)
    assert "less 4 duplicates" in run("duplicates", review.path, "--merge", "105", "s5")
    assert review.entry(copy).label == "exclude"
    run("check", review.path)


def test_a_project_of_schema_2_opens_with_its_duplicates_merged(run, tmp_path):
    """It holds a and b from RIS, their duplicates c and d from CSV, and e. Only a was screened."""
    folder = shutil.copytree(Path(__file__).with_name("references"), tmp_path / "p")
    groups = run("duplicates", folder, "--json")
    assert [[one["id"] for one in group] for group in groups] == [["a", "c"], ["b", "d"]]
    with lw.open(folder) as project:
        assert [entry.label for entry in project.entries()][:3] == ["include", None, "include"]
        assert sorted(query.index for query in project.learner.query(5)) == [1, 4]
        assert review_counts(project.config).sources == {"first.ris": 2, "second.csv": 3}
    run("check", folder)


def test_add_counts_another_database_but_not_the_same_one_again(run, searches, tmp_path):
    run("init", tmp_path / "p", searches[1], *OPTIONS)
    embase = tmp_path / "embase.ris"
    embase.write_bytes(searches[1].read_bytes().replace(b"Scopus", b"Embase"))
    assert "merged: 8" in run("add", tmp_path / "p", embase)
    assert "Added 0 items" in run("add", tmp_path / "p", embase, searches[1])
    with lw.open(tmp_path / "p") as project:
        assert review_counts(project.config).sources == {"Scopus": 8, "Embase": 8}


def test_known_studies_are_included_and_are_no_part_of_the_run(run, searches, tmp_path):
    listed = tmp_path / "known.ris"
    listed.write_text(f"TY  - JOUR\nTI  - {title(11)}\nER  - \n")
    known = ["doi:10.1000/S3", title(7).lower(), listed, "10.1000/absent"]
    said = run("init", tmp_path / "p", *searches, *OPTIONS, *(f"--known={x}" for x in known))
    assert "known: 3 records" in said and "'10.1000/absent' is not among" in said
    assert "is not among" in run("known", tmp_path / "p", "999", status=2)
    with lw.open(tmp_path / "p") as project:
        counts, test = review_counts(project.config), project.learner.recall_test()
    assert (counts.known, counts.screeners, test.found, test.run) == (3, 0, 3, 0)


@pytest.mark.parametrize(
    "rows",
    [
        ["title,abstract,doi", "Editorial,,10.1000/a", "Editorial,,10.1000/b"],
        ["title,doi,text", "Owls,10.1000/a,One sentence.", "Owls,10.1000/a,Another."],
    ],
)
def test_rows_that_only_look_alike_are_each_asked(run, tmp_path, rows):
    (tmp_path / "in.csv").write_text("\n".join(rows))
    column = ["--text-column", "text"] * ("text" in rows[0])
    run("init", tmp_path / "p", tmp_path / "in.csv", *OPTIONS, *column)
    with lw.open(tmp_path / "p") as project:
        project.learner.teach(0, "exclude")
        assert [query.index for query in project.learner.query(5)] == [1]


def test_the_recall_curve_steps_up_at_each_find():
    curve = recall_curve([1, 2, 5], 9)
    assert list(zip(curve.x, (y for y, _, _ in curve.y), strict=True)) == [
        *((0, 0), (1, 1), (2, 2)),
        *((4, 2), (5, 3), (9, 3)),
    ]
