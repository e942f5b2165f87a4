/* EXIF is a TIFF file: the byte order, 42, and the offset of a directory, which is a count and entries of 12 bytes. */
#include "image/picture.h"
#include "io/numbers.h"
#include <string.h>

enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, TAG_ORIENTATION = 0x0112, TYPE_SHORT = 3, TYPE_LONG = 4 };

int exif_orientation(const unsigned char *bytes, size_t length) {
    if (length < HEADER_BYTES) return 0;
    bool big = memcmp(bytes, "MM\0*", 4) == 0;
    size_t at = number_in_order(bytes + 4, 4, big);
    if ((!big && memcmp(bytes, "II*\0", 4) != 0) || at > length - 2) return 0;
    uint64_t count = number_in_order(bytes + at, 2, big);
    for (at += 2; count && length - at >= ENTRY_BYTES; count--, at += ENTRY_BYTES) {
        uint64_t type = number_in_order(bytes + at + 2, 2, big);
        if (number_in_order(bytes + at, 2, big) != TAG_ORIENTATION || (type != TYPE_SHORT && type != TYPE_LONG))
            continue;
        uint64_t value = number_in_order(bytes + at + 8, type == TYPE_SHORT ? 2 : 4, big);
        return value <= 8 ? (int)value : 0;
    }
    return 0;
}
