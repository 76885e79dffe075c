//! English words that carry grammar and no topic.

use std::sync::LazyLock;

use foldhash::HashSet;

const FUNCTION_WORDS: &str = "a about above after again against all almost along already also although always am among an \
    and another any anyone anything are aren't around as at be because been before being below \
    between both but by can can't could couldn't did didn't do does doesn't doing don't down \
    during each either else even ever every few for from further had hadn't has hasn't have \
    haven't having he her here hers herself him himself his how however i i'd i'll i'm i've if \
    in into is isn't it it's its itself just let's many may me might more most much must my \
    myself neither no nor not now of off on once only onto or other others our ours out over own \
    per quite rather same shall she should shouldn't since so some someone something still such \
    than that that's the their theirs them themselves then there there's these they they're this \
    those though through to too under until up upon us very via was wasn't we we're were weren't \
    what what's when where whether which while who whom whose why will with within without won't \
    would wouldn't yet you you'll you're you've your yours yourself";

/// `word` must be in lower case.
pub fn is_function_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| FUNCTION_WORDS.split(' ').collect());
    WORDS.contains(word)
}
