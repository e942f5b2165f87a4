/* Sorting entries: by insertion if only a few are wanted, by merging if there are few, and else by radix. */
#include "backend/cpu/sort_entries.h"
#include "base/integers.h"

enum { INSERTED = 16, RANKED_RUN = 8, MERGED_PER_DIGIT = 16, DIGIT_BITS = 8, DIGIT_VALUES = 1 << DIGIT_BITS };

/* An entry's place is the number of entries that go before it. That takes no branch on the data. */
static void sort_by_rank(sort_entry *to, const sort_entry *from, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t place = 0;
        for (int64_t j = 0; j < count; j++)
            place += (from[j].key < from[i].key) | ((from[j].key == from[i].key) & (j < i));
        to[place] = from[i];
    }
}

/* Keeps the best `wanted` so far in order at the front. Most later entries cost one comparison. */
static sort_entry *select_by_insertion(sort_entry *entries, int64_t count, int64_t wanted) {
    for (int64_t i = 1; i < count; i++) {
        sort_entry next = entries[i];
        if (i >= wanted && next.key >= entries[wanted - 1].key) continue;
        int64_t place = smaller(i, wanted - 1);
        for (; place > 0 && next.key < entries[place - 1].key; place--) entries[place] = entries[place - 1];
        entries[place] = next;
    }
    return entries;
}

static void merge(sort_entry *to, const sort_entry *from, int64_t middle, int64_t count) {
    int64_t left = 0, right = middle;
    while (left < middle && right < count) {
        bool take_right = from[right].key < from[left].key;
        *to++ = from[take_right ? right : left];
        right += take_right;
        left += !take_right;
    }
    while (left < middle) *to++ = from[left++];
    while (right < count) *to++ = from[right++];
}

static void exchange(sort_entry **a, sort_entry **b) {
    sort_entry *first = *a;
    *a = *b;
    *b = first;
}

static sort_entry *sort_by_merging(sort_entry *entries, sort_entry *spare, int64_t count) {
    for (int64_t i = 0; i < count; i += RANKED_RUN)
        sort_by_rank(spare + i, entries + i, smaller(RANKED_RUN, count - i));
    for (int64_t run = RANKED_RUN; run < count; run *= 2) {
        exchange(&entries, &spare);
        for (int64_t i = 0; i < count; i += 2 * run)
            merge(spare + i, entries + i, smaller(run, count - i), smaller(2 * run, count - i));
    }
    return spare;
}

static void sort_by_digit(sort_entry *to, const sort_entry *from, int64_t count, uint64_t lowest, int shift) {
    int64_t places[DIGIT_VALUES] = {0};
    for (int64_t i = 0; i < count; i++) places[((from[i].key - lowest) >> shift) % DIGIT_VALUES]++;
    for (int64_t digit = 0, start = 0; digit < DIGIT_VALUES; digit++) {
        int64_t size = places[digit];
        places[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++) to[places[((from[i].key - lowest) >> shift) % DIGIT_VALUES]++] = from[i];
}

/* Cuts the keys' range into parts, and keeps, in their order, the entries of the parts that the wanted ranks meet. */
static void narrow_once(sort_entry *entries, ranks *r) {
    enum { PARTS = 2048 };
    int64_t count = r->count;
    uint64_t lowest = UINT64_MAX, highest = 0, first = 0, last;
    for (int64_t i = 0; i < count; i++) {
        lowest = entries[i].key < lowest ? entries[i].key : lowest;
        highest = entries[i].key > highest ? entries[i].key : highest;
    }
    int shift = 0;
    while ((highest - lowest) >> shift >= PARTS) shift++;
    int64_t sizes[PARTS] = {0}, kept = 0;
    for (int64_t i = 0; i < count; i++) sizes[(entries[i].key - lowest) >> shift]++;
    for (; sizes[first] <= r->first; first++) r->first -= sizes[first], r->end -= sizes[first];
    for (last = first; (kept += sizes[last]) < r->end;) last++;
    kept = 0;
    for (int64_t i = 0; i < count; i++) {
        sort_entry entry = entries[kept] = entries[i];
        kept += ((entry.key - lowest) >> shift) - first <= last - first;
    }
    r->count = kept;
}

ranks narrow_entries(sort_entry *entries, ranks r) {
    enum { WORTH_NARROWING = 1024 };
    for (int64_t most = r.count; r.count <= most && r.count > WORTH_NARROWING && r.end - r.first <= r.count / 3 * 2;) {
        most = r.count / 2;
        narrow_once(entries, &r);
    }
    return r;
}

sort_entry *sort_entries(sort_entry *entries, sort_entry *spare, int64_t count, int64_t wanted) {
    if (wanted <= INSERTED && wanted <= count / 2) return select_by_insertion(entries, count, wanted);
    if (count <= MERGED_PER_DIGIT) return sort_by_merging(entries, spare, count);

    /* Counted from the lowest key, small integers and narrow floats differ in few digits. Only those are sorted by. */
    uint64_t lowest = UINT64_MAX, used_bits = 0;
    for (int64_t i = 0; i < count; i++) lowest = entries[i].key < lowest ? entries[i].key : lowest;
    for (int64_t i = 0; i < count; i++) used_bits |= entries[i].key - lowest;
    int shifts[64 / DIGIT_BITS], digits = 0;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        while (shift < 64 && !(used_bits >> shift & 1)) shift++;
        if (shift < 64) shifts[digits++] = shift;
    }
    if (count <= MERGED_PER_DIGIT * digits) return sort_by_merging(entries, spare, count);

    for (int i = 0; i < digits; i++) {
        sort_by_digit(spare, entries, count, lowest, shifts[i]);
        exchange(&entries, &spare);
    }
    return entries;
}
