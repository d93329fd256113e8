//! The weights of the conditional random field, and the probabilities that they give.

use multiversion::multiversion;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::chain::{self, Grammar, Lattice, Links};
use super::corpus::Corpus;
use super::features::{ROLES, SLOTS};
use super::lanes::{self, Lane, ZERO};
use super::vectors::Rounded;
use super::{Settings, UNLABELLED};

/// Sentences or forms in one thread's piece of work.
const PIECE: usize = 128;
/// The rows of a form that occurs this often are summed once, beforehand.
const OFTEN: u32 = 3;

#[derive(Serialize, Deserialize)]
pub struct Weights {
    /// Lanes in a row.
    pub width: usize,
    /// Each feature's row. Features that were never trained on share row 0, which stays zero.
    pub row_of: Vec<u32>,
    pub rows: Vec<Lane>,
    /// For pairs of tags, laid out as in `Links`.
    pub transitions: Vec<Lane>,
    /// A row for each entry of the words' vectors.
    pub vector_rows: Vec<Lane>,
}

impl Weights {
    pub fn new(grammar: &Grammar, features: usize, vector_size: usize) -> Self {
        let width = grammar.lanes();
        Self {
            width,
            row_of: vec![0; features],
            rows: vec![ZERO; width],
            transitions: vec![ZERO; width * grammar.tags],
            vector_rows: vec![ZERO; width * vector_size],
        }
    }

    /// Writes the sum of these rows, of which there are at most `SLOTS`.
    #[inline(always)]
    pub fn sum(&self, rows: impl Iterator<Item = u32>, out: &mut [Lane]) {
        let (mut trained, mut count) = ([0; SLOTS], 0);
        for row in rows {
            trained[count] = row as usize;
            count += usize::from(row != 0);
        }
        lanes::combine(
            &self.rows,
            trained[..count].iter().map(|&row| (row, 1.0)),
            out,
        );
    }
}

/// The scores that the commoner forms give in each of their roles.
#[derive(Default)]
struct Table {
    places: Vec<Option<u32>>,
    /// Each holds `PIECE` forms, and is allocated by the thread that fills it.
    pieces: Vec<Vec<Lane>>,
}

/// Scores sentences of one corpus.
pub struct Scorer<'a> {
    pub weights: &'a Weights,
    pub corpus: &'a Corpus,
    pub grammar: &'a Grammar,
    pub settings: &'a Settings,
    /// A tag or `UNLABELLED` for each word of the corpus, or nothing.
    pub known: &'a [i32],
}

impl Scorer<'_> {
    /// Fills `out` with a row of probabilities for each word of these sentences.
    pub fn marginals(&self, sentences: &[usize], mut out: &mut [f64]) {
        let tags = self.grammar.tags;
        let links = Links::new(
            self.grammar,
            &self.settings.biases,
            &self.weights.transitions,
            self.settings.sharpness,
        );
        let table = self.table(sentences, out.len() / tags);
        let rounded = Rounded::new(&self.weights.vector_rows, self.weights.width, tags);
        let mut pieces = Vec::new();
        for piece in sentences.chunks(PIECE) {
            let words: usize = piece
                .iter()
                .map(|&sentence| self.corpus.span(sentence).len())
                .sum();
            let (own, rest) = out.split_at_mut(words * tags);
            pieces.push((piece, own));
            out = rest;
        }
        pieces
            .into_par_iter()
            .for_each(|(piece, out)| score(self, &links, &table, &rounded, piece, out));
    }

    fn table(&self, sentences: &[usize], words: usize) -> Table {
        let mut table = Table::default();
        if words <= self.corpus.forms.len() {
            return table;
        }
        let mut forms = Vec::new();
        for (form, count) in self.corpus.counts(sentences).into_iter().enumerate() {
            table
                .places
                .push((count >= OFTEN).then_some(forms.len() as u32));
            forms.extend((count >= OFTEN).then_some(form));
        }
        let pieces = forms.par_chunks(PIECE);
        table.pieces = pieces.map(|forms| tabulate(self, forms)).collect();
        table
    }

    #[inline(always)]
    fn role_scores(&self, form: usize, role: usize, out: &mut [Lane]) {
        let features = self.corpus.forms[form][ROLES[role].1.clone()].iter();
        let rows = features.map(|&feature| self.weights.row_of[feature as usize]);
        self.weights.sum(rows, out);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn tabulate(scorer: &Scorer<'_>, forms: &[usize]) -> Vec<Lane> {
    let mut table = vec![ZERO; forms.len() * ROLES.len() * scorer.weights.width];
    for (cell, out) in table.chunks_exact_mut(scorer.weights.width).enumerate() {
        scorer.role_scores(forms[cell / ROLES.len()], cell % ROLES.len(), out);
    }
    table
}

#[multiversion(targets("x86_64+avx2"))]
fn score(
    scorer: &Scorer<'_>,
    links: &Links,
    table: &Table,
    rounded: &Rounded,
    sentences: &[usize],
    out: &mut [f64],
) {
    let (tags, width) = (scorer.grammar.tags, scorer.weights.width);
    let mut lattice = Lattice::default();
    let mut scratch = vec![ZERO; width];
    let mut wide = Vec::new();
    let mut done = 0;
    for &sentence in sentences {
        let span = scorer.corpus.span(sentence);
        let out = &mut out[done..][..span.len() * tags];
        done += out.len();
        lattice.factors.clear();
        lattice.factors.resize(span.len() * width, ZERO);
        let windows = scorer.corpus.windows(sentence, span.clone());
        for (window, row) in windows.zip(lattice.factors.chunks_exact_mut(width)) {
            for role in 0..ROLES.len() {
                let form = window[ROLES[role].0] as usize;
                let part = if let Some(&Some(place)) = table.places.get(form) {
                    let (piece, at) = (place as usize / PIECE, place as usize % PIECE);
                    &table.pieces[piece][(at * ROLES.len() + role) * width..][..width]
                } else {
                    scorer.role_scores(form, role, &mut scratch);
                    &scratch
                };
                for (lane, &part) in row.iter_mut().zip(part) {
                    lanes::in_turn();
                    *lane = lanes::add(*lane, part);
                }
            }
        }
        rounded.add(
            &scorer.corpus.vectors,
            span.clone(),
            &mut wide,
            &mut lattice.factors,
        );
        lattice.exponentiate(links, scorer.settings.sharpness, true);
        if !chain::infer(&mut lattice, links, None) {
            lattice.marginals.clone_from(&lattice.factors);
        }
        for (row, out) in lattice
            .marginals
            .chunks_exact(width)
            .zip(out.chunks_exact_mut(tags))
        {
            widen(row, out);
        }

        // Blanks learn from the known tags around them. Known words keep the model's own opinion,
        // which is what shows a label to be a likely mistake.
        let known = scorer.known.get(span).unwrap_or_default();
        if known.iter().any(|&tag| tag != UNLABELLED) && known.contains(&UNLABELLED) {
            lattice.clamp(known);
            if chain::infer(&mut lattice, links, None) {
                let rows = lattice
                    .marginals
                    .chunks_exact(width)
                    .zip(out.chunks_exact_mut(tags));
                for ((row, out), _) in rows.zip(known).filter(|(_, tag)| **tag == UNLABELLED) {
                    widen(row, out);
                }
            }
        }
    }
}

/// Copies a row to double precision, where it sums to one again.
#[inline(always)]
fn widen(row: &[Lane], out: &mut [f64]) {
    let mut totals = [0.0; lanes::WIDTH];
    for lane in row {
        lanes::in_turn();
        totals = std::array::from_fn(|i| totals[i] + f64::from(lane[i]));
    }
    let half: [f64; 4] = std::array::from_fn(|i| totals[i] + totals[i + 4]);
    let factor = 1.0 / ((half[0] + half[2]) + (half[1] + half[3]));
    for (out, &probability) in out.iter_mut().zip(row.as_flattened()) {
        *out = f64::from(probability) * factor;
    }
}
