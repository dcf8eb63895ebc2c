/* The functions that emitted code may call. A file gets only those that it needs, so each stands
   in a paragraph of its own, after all that it calls. A wide number is an array of n limbs, lowest
   first. WIDEST is the most limbs of any in the file. */

/* Gives x, by a way that the optimiser cannot follow. It could turn a mask into a branch, or
   merge the shares of a secret. */
static uint32_t hide(uint32_t x)
{
#ifdef __GNUC__
    __asm__("" : "+r"(x));
    return x;
#else
    volatile uint32_t hidden = x;
    return hidden;
#endif
}

/* All ones for 1, and 0 for 0. */
static uint32_t spread(uint32_t bit)
{
    return hide(0u - bit);
}

static uint32_t choose(uint32_t mask, uint32_t if_ones, uint32_t if_zero)
{
    return if_zero ^ (mask & (if_ones ^ if_zero));
}

static uint32_t less(uint32_t a, uint32_t b)
{
    return hide((uint32_t)(((uint64_t)a - b) >> 63));
}

static uint32_t rotl(uint32_t x, uint32_t distance)
{
    return x << distance | x >> ((32 - distance) & 31);
}

static uint32_t rotr(uint32_t x, uint32_t distance)
{
    return x >> distance | x << ((32 - distance) & 31);
}

static void copy(uint32_t *to, const uint32_t *from, size_t n)
{
    for (size_t i = 0; i < n; i++) to[i] = from[i];
}

/* Reads a big-endian number of so many bytes. */
static void load(uint32_t *r, const uint8_t *from, size_t bytes)
{
    for (size_t i = 0; i < (bytes + 3) / 4; i++) r[i] = 0;
    for (size_t i = 0; i < bytes; i++) r[i / 4] |= (uint32_t)from[bytes - 1 - i] << (i % 4 * 8);
}

/* Writes a big-endian number of so many bytes. */
static void store(uint8_t *to, const uint32_t *a, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) to[bytes - 1 - i] = (uint8_t)(a[i / 4] >> (i % 4 * 8));
}

/* Gives the carry. */
static uint32_t add(uint32_t *r, const uint32_t *a, const uint32_t *b, size_t n)
{
    uint32_t carry = 0;
    for (size_t i = 0; i < n; i++) {
        const uint64_t sum = (uint64_t)a[i] + b[i] + carry;
        r[i] = (uint32_t)sum;
        carry = hide((uint32_t)(sum >> 32));
    }
    return carry;
}

/* Gives the borrow. */
static uint32_t subtract(uint32_t *r, const uint32_t *a, const uint32_t *b, size_t n)
{
    uint32_t borrow = 0;
    for (size_t i = 0; i < n; i++) {
        const uint64_t difference = (uint64_t)a[i] - b[i] - borrow;
        r[i] = (uint32_t)difference;
        borrow = hide((uint32_t)(difference >> 63));
    }
    return borrow;
}

static uint32_t below(const uint32_t *a, const uint32_t *b, size_t n)
{
    uint32_t difference[WIDEST];
    return subtract(difference, a, b, n);
}

/* Adds a times a limb to r, and gives the limb that overflows. */
static uint32_t add_row(uint32_t *r, const uint32_t *a, uint32_t factor, size_t n)
{
    uint32_t carry = 0;
    for (size_t i = 0; i < n; i++) {
        const uint64_t sum = (uint64_t)a[i] * factor + r[i] + carry;
        r[i] = (uint32_t)sum;
        carry = (uint32_t)(sum >> 32);
    }
    return carry;
}

/* The low half of the product. */
static void multiply(uint32_t *r, const uint32_t *a, const uint32_t *b, size_t n)
{
    for (size_t i = 0; i < n; i++) r[i] = 0;
    for (size_t i = 0; i < n; i++) add_row(r + i, a, b[i], n - i);
}

/* The remainder of a number below 2m, which has the bit `top` above its limbs. */
static void reduce(uint32_t *r, const uint32_t *a, uint32_t top, const uint32_t *m, size_t n)
{
    const uint32_t is_below = spread(subtract(r, a, m, n) & ~top);
    for (size_t i = 0; i < n; i++) r[i] = choose(is_below, a[i], r[i]);
}

static void add_modulo(uint32_t *r, const uint32_t *a, const uint32_t *b, const uint32_t *m,
                       size_t n)
{
    uint32_t sum[WIDEST];
    const uint32_t carry = add(sum, a, b, n);
    reduce(r, sum, carry, m, n);
}

static void subtract_modulo(uint32_t *r, const uint32_t *a, const uint32_t *b, const uint32_t *m,
                            size_t n)
{
    uint32_t raised[WIDEST];
    const uint32_t is_negative = spread(subtract(r, a, b, n));
    add(raised, r, m, n);
    for (size_t i = 0; i < n; i++) r[i] = choose(is_negative, raised[i], r[i]);
}

/* a b / 2^(32 n) modulo m, for an odd m, and a b below m 2^(32 n). */
static void montgomery(uint32_t *r, const uint32_t *a, const uint32_t *b, const uint32_t *m,
                       size_t n)
{
    uint32_t total[2 * WIDEST] = {0}, top = 0;
    /* An odd number is its own inverse to three bits, and each of Newton's steps doubles them. */
    uint32_t inverse = m[0];
    for (size_t i = 0; i < 4; i++) inverse *= 2 - m[0] * inverse;
    for (size_t i = 0; i < n; i++) {
        uint64_t high = (uint64_t)top + add_row(total + i, a, b[i], n);
        high += add_row(total + i, m, 0u - total[i] * inverse, n);
        total[n + i] = (uint32_t)high;
        top = hide((uint32_t)(high >> 32));
    }
    reduce(r, total + n, top, m, n);
}

/* Long division of a number of so many bits. */
static uint32_t modulo(const uint32_t *a, size_t bits, uint32_t m)
{
    uint32_t rest = 0;
    while (bits--) {
        rest = rest << 1 | (a[bits / 32] >> bits % 32 & 1);
        rest -= m & ~spread(less(rest, m));
    }
    return rest;
}

/* The product in a binary field of up to 32 bits. Bits above those are left as they fall. */
static uint32_t limb_product(uint32_t a, uint32_t b, uint32_t poly, size_t bits)
{
    uint32_t r = 0;
    for (size_t i = bits; i--;) {
        r = r << 1 ^ (poly & spread(r >> (bits - 1) & 1)) ^ (a & spread(b >> i & 1));
    }
    return r;
}

/* The same for any number of bits. */
static void field_product(uint32_t *r, const uint32_t *a, const uint32_t *b, const uint32_t *poly,
                          size_t bits)
{
    const size_t n = (bits + 31) / 32;
    for (size_t i = 0; i < n; i++) r[i] = 0;
    for (size_t place = bits; place--;) {
        const uint32_t overflows = spread(r[n - 1] >> (bits - 1) % 32 & 1);
        const uint32_t counts = spread(b[place / 32] >> place % 32 & 1);
        uint32_t carry = 0;
        for (size_t i = 0; i < n; i++) {
            const uint32_t limb = r[i];
            r[i] = (limb << 1 | carry) ^ (poly[i] & overflows) ^ (a[i] & counts);
            carry = limb >> 31;
        }
    }
}

/* Bernstein and Yang's division steps (2019). The polynomial comes without its lowest bit, as f
   is kept. Throughout, f = r a and g = s a in the field; in the end f is 1. */
static void field_inverse(uint32_t *r, const uint32_t *a, const uint32_t *half_poly, size_t bits)
{
    const size_t n = (bits + 31) / 32;
    uint32_t f[WIDEST], g[WIDEST + 1] = {0}, s[WIDEST + 1] = {1};
    uint32_t minus_delta = 0xffffffffu;
    copy(f, half_poly, n);
    copy(g, a, n);
    for (size_t i = 0; i < n; i++) r[i] = 0;
    for (size_t turn = 0; turn < 2 * bits; turn++) {
        const uint32_t is_odd = spread(g[0] & 1), swaps = is_odd & spread(minus_delta >> 31);
        for (size_t i = 0; i < n; i++) {
            const uint32_t half = g[i] >> 1 | g[i + 1] << 31, sum = s[i] ^ (r[i] & is_odd);
            g[i] = half ^ (f[i] & is_odd);
            f[i] = choose(swaps, half, f[i]);
            r[i] = choose(swaps, s[i], r[i]);
            s[i] = sum;
        }
        const uint32_t wraps = spread(s[0] & 1);
        for (size_t i = 0; i < n; i++) s[i] = (s[i] >> 1 | s[i + 1] << 31) ^ (half_poly[i] & wraps);
        minus_delta = choose(swaps, ~minus_delta, minus_delta - 1);
    }
}

/* Clears a context, by stores that the optimiser must keep. */
static void wipe(void *memory, size_t bytes)
{
    volatile uint32_t *const limb = (uint32_t *)memory;
    for (size_t i = 0; i < bytes / sizeof *limb; i++) limb[i] = 0;
}
