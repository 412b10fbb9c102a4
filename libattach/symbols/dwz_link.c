#include "libattach/symbols/dwz_link.h"

#include <string.h>

// .debug_sup begins with a version of two bytes, and whether this is the common file itself.
#define SUP_IS_COMMON 2
#define SUP_PATH 3
#define ONE_BYTE_LEB128_LIMIT 0x80

static const struct dwz_link unreadable = { .leads_on = true };

// Both kinds have a path, and then an id. In the second, its length comes between.
static struct dwz_link parse(Elf_Scn *section, bool is_sup)
{
	const Elf_Data *data = elf_rawdata(section, NULL);
	size_t at = is_sup ? SUP_PATH : 0;
	if (!data || !data->d_buf || data->d_size <= at ||
	    elf64_getshdr(section)->sh_flags & SHF_COMPRESSED)
		return unreadable;
	const unsigned char *bytes = data->d_buf;
	const char *path = (const char *)bytes + at;
	at += strnlen(path, data->d_size - at) + 1;
	if (at + is_sup >= data->d_size)
		return unreadable;
	if (!is_sup)
		return (struct dwz_link){ true, path, { bytes + at, data->d_size - at } };
	size_t size = bytes[at++];
	if (!size || size >= ONE_BYTE_LEB128_LIMIT || size > data->d_size - at)
		return unreadable;
	return (struct dwz_link){ !bytes[SUP_IS_COMMON], path, { bytes + at, size } };
}

// libdw also knows these sections by longer names, as for compressed and split DWARF.
struct dwz_link dwz_link_read(Elf *elf)
{
	struct dwz_link link = { 0 };
	size_t found = 0;
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		const char *name = module_elf_section_name(elf, section);
		if (!name || (!strstr(name, "debugaltlink") && !strstr(name, "debug_sup")))
			continue;
		bool is_sup = strcmp(name, ".debug_sup") == 0;
		if (found++ || (!is_sup && strcmp(name, ".gnu_debugaltlink") != 0))
			return unreadable;
		link = parse(section, is_sup);
	}
	return link;
}
