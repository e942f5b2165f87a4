/* GPT-2's spelling of bytes as visible characters, in which a space is Ġ. */
#pragma once
#include "base/utf8.h"

/* The characters of the alphabet all lie below this. */
enum { BYTE_LEVEL_END = 0x144 };

/* Appends one character for each byte. */
void byte_level_encode(buffer *out, span bytes);

/* Appends the bytes that a token spells, or the token itself if it has a character outside the alphabet. */
void byte_level_decode(buffer *out, span token);
