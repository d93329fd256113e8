//! What can be read from a tagger without changing it: probabilities, features and vectors.

use rayon::prelude::*;

use super::corpus::Corpus;
use super::weights::Scorer;
use super::{Error, Features, GAP, Tagger, Vectors, features};

impl Tagger {
    /// How many words these of its sentences have.
    pub fn words_in(&self, sentences: &[usize]) -> Result<usize, Error> {
        let length = |&at| {
            Error::check_index("sentence", at, self.sentences())
                .map(|()| self.corpus.span(at).len())
        };
        sentences.iter().map(length).sum()
    }

    /// Fills `out` with each tag's probability for each word of these of its sentences.
    pub fn marginals(&self, sentences: &[usize], out: &mut [f64]) -> Result<(), Error> {
        Error::check_length("out", out.len(), self.words_in(sentences)? * self.tags())?;
        self.scorer(&self.corpus, &self.known)
            .marginals(sentences, out);
        Ok(())
    }

    /// As `marginals`, for sentences that it does not hold.
    pub fn predict<S: AsRef<str>>(
        &self,
        sentences: &[Vec<S>],
        vectors: Vectors,
        out: &mut [f64],
    ) -> Result<(), Error> {
        let (forms, text) = features::index(sentences);
        let mut corpus = Corpus::new(self.look_up(GAP), self.vector_size());
        corpus.extend(
            forms
                .iter()
                .map(|form| self.look_up(form.values(&self.usage)))
                .collect(),
            &text,
            sentences.iter().map(Vec::len),
        );
        let words = corpus.words();
        corpus.vectors.append(vectors, words)?;
        Error::check_length("out", out.len(), corpus.words() * self.tags())?;
        self.scorer(&corpus, &[])
            .marginals(&(0..sentences.len()).collect::<Vec<_>>(), out);
        Ok(())
    }

    fn scorer<'a>(&'a self, corpus: &'a Corpus, known: &'a [i32]) -> Scorer<'a> {
        Scorer {
            weights: &self.weights,
            corpus,
            grammar: &self.grammar,
            settings: &self.settings,
            known,
        }
    }

    /// The features of these words, which are numbered through all sentences.
    pub fn features(&self, words: &[usize]) -> Result<Vec<Features>, Error> {
        let last = words.iter().max();
        last.map_or(Ok(()), |&last| {
            Error::check_index("word", last, self.corpus.words())
        })?;
        let of_word = |&word: &usize| {
            let windows = self
                .corpus
                .windows(self.corpus.sentence_of(word), word..word + 1);
            windows.map(|window| self.corpus.features(window))
        };
        let words = words.par_iter().with_min_len(256);
        Ok(words.flat_map_iter(of_word).collect())
    }

    /// The first `size` entries of these words' vectors, as they were kept.
    pub fn vectors(&self, words: &[usize], size: usize) -> Result<Vec<f32>, Error> {
        Error::check_index("entry of a vector", size, self.vector_size() + 1)?;
        let mut entries = Vec::with_capacity(words.len() * size);
        for &word in words {
            Error::check_index("word", word, self.corpus.words())?;
            entries.extend(self.corpus.vectors.of(word).take(size));
        }
        Ok(entries)
    }

    /// How many words of the pool have each feature.
    pub fn frequencies(&self) -> Vec<u32> {
        let mut counts = vec![0; self.priors.len()];
        for sentence in 0..self.sentences() {
            for window in self.corpus.windows(sentence, self.corpus.span(sentence)) {
                self.corpus
                    .features(window)
                    .iter()
                    .for_each(|&feature| counts[feature as usize] += 1);
            }
        }
        counts
    }
}
