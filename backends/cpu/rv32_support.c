/* What a compiler may call even where there is no C library. The linker drops what it does not. */
#include <stddef.h>
#include <stdint.h>

typedef uint32_t __attribute__((may_alias)) word;

void *memcpy(void *to, const void *from, size_t bytes)
{
    size_t i = 0;
    if (((uintptr_t)to | (uintptr_t)from) % 4 == 0) {
        for (; i + 4 <= bytes; i += 4) *(word *)((char *)to + i) = *(const word *)((const char *)from + i);
    }
    for (; i < bytes; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t bytes)
{
    size_t i = 0;
    if ((uintptr_t)to % 4 == 0) {
        for (; i + 4 <= bytes; i += 4) *(word *)((char *)to + i) = (uint8_t)byte * 0x01010101u;
    }
    for (; i < bytes; i++) ((char *)to)[i] = (char)byte;
    return to;
}
