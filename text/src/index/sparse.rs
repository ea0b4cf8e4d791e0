//! A score for each of many numbers, which takes memory only near those that have one. A rare word has few.

const PAGE_SCORES: usize = 64;

#[derive(Default)]
pub(super) struct SparseScores {
    /// For each stretch of [`PAGE_SCORES`] numbers, the place of its page counted from 1, or 0 if it has none.
    places: Vec<u32>,
    pages: Vec<[f32; PAGE_SCORES]>,
}

impl SparseScores {
    /// With a score of 0 for each number below `count`.
    pub fn new(count: usize) -> SparseScores {
        SparseScores { places: vec![0; count.div_ceil(PAGE_SCORES)], pages: Vec::new() }
    }

    #[inline]
    pub fn get(&self, number: usize) -> f32 {
        match self.places.get(number / PAGE_SCORES) {
            None | Some(0) => 0.0,
            Some(&place) => self.pages[place as usize - 1][number % PAGE_SCORES],
        }
    }

    #[inline]
    pub fn add(&mut self, number: usize, score: f32) {
        let place = &mut self.places[number / PAGE_SCORES];
        if *place == 0 {
            self.pages.push([0.0; PAGE_SCORES]);
            *place = self.pages.len() as u32;
        }
        self.pages[*place as usize - 1][number % PAGE_SCORES] += score;
    }
}
