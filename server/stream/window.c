#include "stream/window.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define EACH_BYTE(value) (UINT64_MAX / 255 * (value))

/* Sets the top bit of each byte that is at least `least`. All must be below 128. */
static uint64_t at_least(uint64_t bytes, unsigned least)
{
    return bytes + EACH_BYTE(128 - least);
}

/* Makes one byte of the top bits of eight. */
static uint64_t gather(uint64_t bytes)
{
    return (bytes & EACH_BYTE(128)) * UINT64_C(0x0002040810204081) >> 56U;
}

struct window window_portable(const char bytes[static WINDOW_BYTES])
{
    struct window window = {0};
    for (size_t i = 0; i < WINDOW_BYTES; i += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + i, sizeof word);
        word = le64toh(word);
        uint64_t low = word & EACH_BYTE(127);
        uint64_t plain = at_least(low, ' ') & at_least(low ^ EACH_BYTE('"'), 1) &
                         at_least(low ^ EACH_BYTE('\\'), 1);
        window.not_plain |= gather(word | ~plain) << i;
        window.not_digit |= gather(word | at_least(low ^ EACH_BYTE('0'), 10)) << i;
    }
    return window;
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

/* The comparisons are signed, so bytes beyond ASCII are below all others. */
AVX2 static inline struct window half_avx2(const char *at)
{
    __m256i bytes = _mm256_loadu_si256((const void *)at);
    __m256i not_plain = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')) |
                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')) |
                        _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes);
    __m256i not_digit = _mm256_cmpgt_epi8(_mm256_set1_epi8('0'), bytes) |
                        _mm256_cmpgt_epi8(bytes, _mm256_set1_epi8('9'));
    return (struct window){(uint32_t)_mm256_movemask_epi8(not_plain),
                           (uint32_t)_mm256_movemask_epi8(not_digit)};
}

AVX2 static struct window window_avx2(const char bytes[static WINDOW_BYTES])
{
    struct window low = half_avx2(bytes);
    struct window high = half_avx2(bytes + sizeof(__m256i));
    return (struct window){low.not_plain | high.not_plain << 32U,
                           low.not_digit | high.not_digit << 32U};
}
#endif

window_function *window_fastest(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return window_avx2;
#endif
    return window_portable;
}
