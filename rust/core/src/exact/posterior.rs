//! Beliefs about the classes of a finite set of items (Carroll's eq. 1 and 2).

use std::sync::Arc;

use ndarray::{Array1, Array2, Array3, ArrayView1, Axis, s};

use super::error::{Error, require};

/// An annotator's answer for one item. Both are positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    /// The item labelled.
    pub item: usize,
    /// The class given.
    pub class: usize,
}

#[derive(Clone, Debug)]
enum Kind {
    Hypotheses {
        /// Hypotheses by items by classes.
        probs: Arc<Array3<f64>>,
        /// True classes by reported classes.
        noise: Array2<f64>,
        weights: Array1<f64>,
    },
    Dirichlet {
        counts: Array2<f64>,
        /// Items by labelled items; the identity if absent.
        kernel: Option<Arc<Array2<f64>>>,
    },
}

/// A posterior over each item's class. The order of labels does not matter to it.
#[derive(Clone, Debug)]
pub struct Posterior(Kind);

fn check_distribution(probs: ArrayView1<f64>, what: impl Fn() -> String) -> Result<(), Error> {
    if probs.iter().all(|&p| p >= 0.0) && (probs.sum() - 1.0).abs() <= 1e-6 {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{} are {probs}; they must sum to one, and none may be negative or NaN",
        what()
    )))
}

/// Rescales distributions that sum to one only as closely as single precision allows.
fn normalise<'a>(rows: impl IntoIterator<Item = ndarray::ArrayViewMut1<'a, f64>>) {
    for mut row in rows {
        row /= row.sum();
    }
}

impl Posterior {
    /// A finite set of hypotheses, with `probs[[hypothesis, item, class]]` and a `prior`.
    ///
    /// An annotator reports a class with the probability `noise[[true, reported]]`.
    ///
    /// # Errors
    /// If the shapes disagree or something is not a probability distribution.
    pub fn hypotheses(
        mut probs: Array3<f64>,
        mut prior: Array1<f64>,
        mut noise: Array2<f64>,
    ) -> Result<Self, Error> {
        let (hypotheses, _, classes) = probs.dim();
        require(
            !probs.is_empty(),
            "give at least one hypothesis, item and class",
        )?;
        require(
            prior.len() == hypotheses,
            "the prior needs one probability for each hypothesis",
        )?;
        require(
            noise.dim() == (classes, classes),
            "noise needs a row and a column for each class",
        )?;
        check_distribution(prior.view(), || "the prior probabilities".to_owned())?;
        for (class, row) in noise.outer_iter().enumerate() {
            check_distribution(row, || format!("the probabilities in row {class} of noise"))?;
        }
        for (hypothesis, table) in probs.outer_iter().enumerate() {
            for (item, row) in table.outer_iter().enumerate() {
                let what =
                    || format!("the probabilities of hypothesis {hypothesis} for item {item}");
                check_distribution(row, what)?;
            }
        }
        normalise(
            probs
                .rows_mut()
                .into_iter()
                .chain(noise.rows_mut())
                .chain([prior.view_mut()]),
        );
        Ok(Self(Kind::Hypotheses {
            probs: Arc::new(probs),
            noise,
            weights: prior,
        }))
    }

    /// Dirichlet `counts[[item, class]]`. A label at c adds `kernel[[x, c]]` to its class at x;
    /// with no kernel it adds one at c alone.
    ///
    /// # Errors
    /// If the shapes disagree, a number is negative or not finite, or an item has no counts.
    pub fn dirichlet(counts: Array2<f64>, kernel: Option<Array2<f64>>) -> Result<Self, Error> {
        let sound = |table: &Array2<f64>| table.iter().all(|number| (0.0..1e150).contains(number));
        require(!counts.is_empty(), "give at least one item and one class")?;
        require(sound(&counts), "counts must be finite and not negative")?;
        if let Some(item) = counts.outer_iter().position(|row| row.sum() == 0.0) {
            let message = format!("the counts of item {item} are all zero; add a prior count");
            return Err(Error::Invalid(message));
        }
        if let Some(kernel) = &kernel {
            let square = kernel.dim() == (counts.nrows(), counts.nrows());
            require(square, "the kernel needs a row and a column for each item")?;
            require(sound(kernel), "the kernel must be finite and not negative")?;
        }
        Ok(Self(Kind::Dirichlet {
            counts,
            kernel: kernel.map(Arc::new),
        }))
    }

    /// How many items and classes there are.
    pub fn shape(&self) -> (usize, usize) {
        match &self.0 {
            Kind::Hypotheses { probs, .. } => (probs.dim().1, probs.dim().2),
            Kind::Dirichlet { counts, .. } => counts.dim(),
        }
    }

    /// The posterior after more labels (eq. 2).
    ///
    /// # Errors
    /// If a label is out of range, or impossible under every hypothesis.
    pub fn observe(&self, labels: &[Label]) -> Result<Self, Error> {
        let (items, classes) = self.shape();
        let known = labels
            .iter()
            .all(|label| label.item < items && label.class < classes);
        require(
            known,
            "a label names an item or a class that does not exist",
        )?;
        let mut next = self.clone();
        match &mut next.0 {
            Kind::Hypotheses { weights, .. } => {
                *weights = self.weights_after(labels);
                require(
                    weights.sum() > 0.0,
                    "no hypothesis allows these labels; add hypotheses, or allow for noise",
                )?;
            }
            Kind::Dirichlet { counts, .. } => {
                for (item, mut row) in counts.outer_iter_mut().enumerate() {
                    for label in labels {
                        row[label.class] += self.influence(item, label.item);
                    }
                }
            }
        }
        Ok(next)
    }

    /// The posterior predictive (eq. 1), as items by classes.
    pub fn predictive(&self) -> Array2<f64> {
        let (items, classes) = self.shape();
        let (all, each_class): (Vec<_>, _) = ((0..items).collect(), Array2::eye(classes));
        let mut predictive = Array2::zeros((items, classes));
        self.expect(&self.project(&all, &each_class), &[], &mut predictive);
        predictive
    }

    /// The probability of each hypothesis; empty for Dirichlet counts.
    pub fn weights(&self) -> Array1<f64> {
        self.weights_after(&[])
    }

    pub(super) fn weights_after(&self, labels: &[Label]) -> Array1<f64> {
        let Kind::Hypotheses {
            probs,
            noise,
            weights,
        } = &self.0
        else {
            return Array1::zeros(0);
        };
        let mut weights = weights.clone();
        for label in labels {
            weights *= &probs
                .index_axis(Axis(1), label.item)
                .dot(&noise.column(label.class));
            weights /= weights.sum().max(f64::MIN_POSITIVE);
        }
        weights
    }

    /// How much a label at `labelled` adds to the counts of `item`.
    fn influence(&self, item: usize, labelled: usize) -> f64 {
        match &self.0 {
            Kind::Dirichlet {
                kernel: Some(kernel),
                ..
            } => kernel[[item, labelled]],
            _ => f64::from(item == labelled),
        }
    }

    /// Appends the probability of each answer for `item`, after `labels`.
    pub(super) fn answers(&self, labels: &[Label], item: usize, answers: &mut Vec<f64>) {
        match &self.0 {
            Kind::Hypotheses { probs, noise, .. } => {
                let truth = self
                    .weights_after(labels)
                    .dot(&probs.index_axis(Axis(1), item));
                answers.extend(truth.dot(noise));
            }
            Kind::Dirichlet { counts, .. } => {
                let mut counts = counts.row(item).to_owned();
                for label in labels {
                    counts[label.class] += self.influence(item, label.item);
                }
                answers.extend(&counts / counts.sum());
            }
        }
    }

    /// Multiplies by `gains` (classes by decisions) once, so that no state of a search has to.
    pub(super) fn project(&self, targets: &[usize], gains: &Array2<f64>) -> Projection {
        let (tables, totals) = match &self.0 {
            Kind::Hypotheses { probs, .. } => (probs.view(), Vec::new()),
            Kind::Dirichlet { counts, .. } => {
                let totals = targets.iter().map(|&target| counts.row(target).sum());
                (counts.view().insert_axis(Axis(0)), totals.collect())
            }
        };
        let mut projected = Array3::zeros((tables.dim().0, targets.len(), gains.ncols()));
        for (table, mut into) in tables.outer_iter().zip(projected.outer_iter_mut()) {
            into.assign(&table.select(Axis(0), targets).dot(gains));
        }
        Projection {
            targets: targets.to_vec(),
            gains: gains.clone(),
            tables: projected,
            totals,
        }
    }

    /// Fills `expected` with each decision's expected gain for each target, after `labels` (eq. 4).
    pub(super) fn expect(&self, with: &Projection, labels: &[Label], expected: &mut Array2<f64>) {
        if let Kind::Hypotheses { .. } = self.0 {
            expected.fill(0.0);
            for (&weight, table) in self
                .weights_after(labels)
                .iter()
                .zip(with.tables.outer_iter())
            {
                if weight > 0.0 {
                    expected.scaled_add(weight, &table);
                }
            }
            return;
        }
        expected.assign(&with.tables.slice(s![0, .., ..]));
        let targets = with.targets.iter().zip(&with.totals);
        for ((&target, &total), mut row) in targets.zip(expected.outer_iter_mut()) {
            let mut total = total;
            for label in labels {
                let influence = self.influence(target, label.item);
                if influence > 0.0 {
                    row.scaled_add(influence, &with.gains.row(label.class));
                    total += influence;
                }
            }
            row /= total;
        }
    }
}

/// A posterior's tables in terms of decisions at the targets, not classes at all items.
pub(super) struct Projection {
    targets: Vec<usize>,
    /// Classes by decisions.
    pub gains: Array2<f64>,
    /// Targets by decisions: one table for each hypothesis, or one for the counts.
    pub tables: Array3<f64>,
    totals: Vec<f64>,
}
