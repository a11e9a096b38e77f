//! Text whose words are as many, and as unevenly common, as those of real transcripts.

use fastrand::Rng;

const WORDS: usize = 400_000;

const COMMONEST: &str = "the to a and of in is for that it with test file this not error on be \
    function return if from let use we should type value new as are will when run check code";

const SYLLABLES: &str = "al an ar ba be ca co da de di el en er fa fi ga go ha in is ka la le li \
    lo ma me mi mo na ne no or pa pe po ra re ri ro sa se si so ta te ti to un ur va ve wa za";

pub struct Vocabulary(Vec<String>);

impl Vocabulary {
    pub fn new() -> Self {
        let (syllables, mut rng) = (Vec::from_iter(SYLLABLES.split(' ')), Rng::with_seed(2));
        let mut words: Vec<String> = COMMONEST.split(' ').map(Into::into).collect();
        while words.len() < WORDS {
            let length = 2 + words.len().ilog10() / 3 + rng.u32(..2);
            words.push((0..length).map(|_| syllables[rng.usize(..syllables.len())]).collect());
        }
        Self(words)
    }

    /// The `rank`th most common.
    pub fn word(&self, rank: usize) -> &str {
        &self.0[rank]
    }

    /// By Zipf's law, with a thinner tail.
    fn any(&self, rng: &mut Rng) -> &str {
        self.word((WORDS as f64).powf(rng.f64().powf(1.3)) as usize - 1)
    }

    pub fn prose(&self, rng: &mut Rng, words: usize) -> String {
        (0..words)
            .flat_map(|_| [self.any(rng), [" ", ", ", ". "][rng.usize(..16).saturating_sub(13)]])
            .collect()
    }

    pub fn identifier(&self, rng: &mut Rng) -> String {
        let (first, (initial, rest)) = (self.any(rng), self.any(rng).split_at(1));
        match rng.u32(..4) {
            0 => format!("{first}_{initial}{rest}"),
            1 => format!("{first}{}{rest}", initial.to_uppercase()),
            _ => first.into(),
        }
    }

    /// Code keeps to a few names, which it uses again and again.
    pub fn code(&self, rng: &mut Rng, lines: usize) -> String {
        let names: Vec<_> = (0..4 + lines / 3).map(|_| self.identifier(rng)).collect();
        let mut line = |_| {
            let [a, b, c] = [(); 3].map(|()| &names[rng.usize(..names.len())]);
            match rng.u32(..40) {
                0 => format!("    // see commit {:032x}\n", rng.u128(..)),
                1..5 => format!("    // {}\n", self.prose(rng, 8)),
                5..9 => format!("pub fn {a}(&self, {b}: &str) -> Result<{c}> {{\n"),
                9..13 => format!("        assert_eq!({a}.{b}(), {});\n", rng.u32(..1000)),
                13..22 => "    }\n".into(),
                _ => format!("        let {a} = {b}::{c}(\"{a}\")?;\n"),
            }
        };
        (0..lines).map(&mut line).collect()
    }
}
