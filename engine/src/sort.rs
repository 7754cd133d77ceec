//! A stable radix sort, which keeps building a segment linear in its size.

/// Below this many items, comparing is faster than counting.
const SMALL: usize = 512;
/// More buckets than this would overflow the first-level cache and the TLB.
const MAX_DIGIT_BITS: u32 = 12;

/// Sorts by a key, keeping the order of items with equal keys.
pub(crate) fn radix_sort<T: bytemuck::Pod>(items: &mut Vec<T>, key: impl Fn(&T) -> u32) {
    radix_sort_with(items, &mut Vec::new(), key);
}

/// As [`radix_sort`], with a buffer that can be used again: fresh pages cost as much as a pass.
pub(crate) fn radix_sort_with<T: bytemuck::Pod>(
    items: &mut Vec<T>,
    sorted: &mut Vec<T>,
    key: impl Fn(&T) -> u32,
) {
    if items.len() < SMALL {
        return items.sort_by_key(key);
    }
    if items.is_sorted_by_key(&key) {
        return;
    }
    let (low, high) = key_range(items.iter().map(&key));
    let bits = u32::BITS - (high - low).leading_zeros();
    let digit_bits = bits.div_ceil(bits.div_ceil(MAX_DIGIT_BITS));
    if sorted.len() != items.len() {
        *sorted = bytemuck::zeroed_vec(items.len());
    }
    for shift in (0..bits).step_by(digit_bits as usize) {
        let digit = |item: &T| ((key(item) - low) >> shift) as usize & ((1 << digit_bits) - 1);
        let mut next = vec![0; 1 << digit_bits];
        for item in items.iter() {
            next[digit(item)] += 1;
        }
        let mut start = 0;
        for count in &mut next {
            start += std::mem::replace(count, start);
        }
        for item in items.iter() {
            let slot = &mut next[digit(item)];
            sorted[*slot] = *item;
            *slot += 1;
        }
        std::mem::swap(items, sorted);
    }
}

/// The least key and the greatest.
pub(crate) fn key_range(keys: impl Iterator<Item = u32>) -> (u32, u32) {
    keys.fold((u32::MAX, 0), |(low, high), key| {
        (low.min(key), high.max(key))
    })
}

/// The first index below `len` at which `before` is false, for arrays whose reads can fail.
pub(crate) fn partition_point(
    len: usize,
    before: impl Fn(usize) -> crate::Result<bool>,
) -> crate::Result<usize> {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low + (high - low) / 2;
        if before(middle)? {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(1);
        for keys in [0..=1, 5..=4000, 1 << 20..=1 << 24, 0..=u32::MAX] {
            let mut items: Vec<[u32; 2]> = (0..3000).map(|i| [rng.u32(keys.clone()), i]).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item[0]);
            radix_sort(&mut items, |item| item[0]);
            assert_eq!(items, expected);
        }
    }
}
