// Relocations, and the PLT.
#include <elf.h>
#include <string.h>

#include "arch/engine.h"
#include "proto/macros.h"

#define PUSH_CONSTANT 0x68
#define PUSH_CONSTANT_SIZE 5
#define BND_PREFIX 0xf2
#define JMP_REL32 0xe9

const char *arch_relocation_name(uint32_t type, enum slot_use *ret)
{
	static const struct {
		const char *name;
		enum slot_use use;
	} types[] = {
		[R_X86_64_64] = { "R_X86_64_64", SLOT_ADDRESS },
		[R_X86_64_GLOB_DAT] = { "R_X86_64_GLOB_DAT", SLOT_ADDRESS },
		[R_X86_64_JUMP_SLOT] = { "R_X86_64_JUMP_SLOT", SLOT_CALL },
		[R_X86_64_COPY] = { "R_X86_64_COPY", SLOT_COPY },
		[R_X86_64_DTPMOD64] = { "R_X86_64_DTPMOD64", SLOT_TLS_MODULE },
		[R_X86_64_TPOFF64] = { "R_X86_64_TPOFF64", SLOT_TLS_OFFSET },
		[R_X86_64_TLSDESC] = { "R_X86_64_TLSDESC", SLOT_TLS_DESCRIPTOR },
	};
	if (type >= ARRAY_SIZE(types))
		return NULL;
	*ret = types[type].use;
	return types[type].name;
}

// After any endbr64, it pushes the slot's number and jumps. mold's has the number in %r11 already.
bool arch_is_lazy_stub(const struct reader *reader, uint64_t address)
{
	static const unsigned char endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	static const unsigned char push_r11_and_link_map[] = { 0x41, 0x53, 0xff, 0x35 };
	unsigned char code[PUSH_CONSTANT_SIZE + 2];
	if (READ_VALUE(reader, address, &code) && memcmp(code, endbr64, sizeof(endbr64)) == 0)
		address += sizeof(endbr64);
	if (!READ_VALUE(reader, address, &code))
		return false;
	const unsigned char *jump = code + PUSH_CONSTANT_SIZE;
	return (code[0] == PUSH_CONSTANT && jump[jump[0] == BND_PREFIX] == JMP_REL32) ||
	       memcmp(code, push_r11_and_link_map, sizeof(push_r11_and_link_map)) == 0;
}
