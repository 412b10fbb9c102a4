#include "lengths.h"

#include <stdbool.h>

#define MAX_PREFIXES 3
#define OPERAND_SIZE_PREFIX 0x66
#define REX_W 0x08
#define TWO_BYTE_OPCODE 0x0f

// What follows each opcode, sixteen to a line:
//
//   -  nothing     1  a byte     z  a word or a long, by the operand size    v  or also a quad
//   m  ModRM       b  and a byte w  and a word or a long                     .  unknown
//   p  it is a prefix
static const char one_byte_forms[] = "mmmm1z..mmmm1z.."
				     "mmmm1z..mmmm1z.."
				     "mmmm1zp.mmmm1zp."
				     "mmmm1zp.mmmm1zp."
				     "................"
				     "----------------"
				     "...mppp.zw1b...."
				     "1111111111111111"
				     "bw.bmmmmmmmm.m.."
				     "----------..--.."
				     "....----1z------"
				     "11111111vvvvvvvv"
				     "bb.-..bw.-..-..."
				     "mmmm............"
				     "........zz.1...."
				     "p.pp--..------mm";
static const char two_byte_forms[] = ".....-.....-...."
				     "mmmmmmmmmmmmmmmm"
				     "........mmmmmmmm"
				     "................"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "bbbbmmm.......mm"
				     "zzzzzzzzzzzzzzzz"
				     "mmmmmmmmmmmmmmmm"
				     "...m.......m...m"
				     "mm.m..mm..bmmmmm"
				     "mm......--------"
				     "....m.m....m...."
				     "...........m...m"
				     "..........mm..m.";

// With the index byte and the displacement that it calls for.
static size_t modrm_length(const unsigned char *modrm)
{
	unsigned int mode = *modrm >> 6, base = *modrm & 7;
	if (mode == 3)
		return 1;
	bool indexed = base == 4;
	if (indexed)
		base = modrm[1] & 7;
	return 1 + indexed + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

size_t instruction_length(const unsigned char code[MAX_BYTES_EXAMINED])
{
	size_t at = 0, word = 4;
	for (; at < MAX_PREFIXES && one_byte_forms[code[at]] == 'p'; at++)
		if (code[at] == OPERAND_SIZE_PREFIX)
			word = 2;
	bool is_quad = (code[at] & 0xf8) == (0x40 | REX_W);
	if (is_quad)
		word = 4;
	at += (code[at] & 0xf0) == 0x40;
	bool is_long = code[at] == TWO_BYTE_OPCODE;
	at += is_long;
	char form = (is_long ? two_byte_forms : one_byte_forms)[code[at++]];
	// clang-format off
	switch (form) {
	case '-': return at;
	case '1': return at + 1;
	case 'z': return at + word;
	case 'v': return at + (is_quad ? 8 : word);
	case 'm': return at + modrm_length(code + at);
	case 'b': return at + modrm_length(code + at) + 1;
	case 'w': return at + modrm_length(code + at) + word;
	default:  return 0;
	}
	// clang-format on
}
