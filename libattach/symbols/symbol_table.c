#include "libattach/symbols/symbol_table.h"

#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/symbols/module_elf.h"
#include "proto/macros.h"

struct filling {
	struct symbol_table *table;
	const char *file; // Of the local symbols that follow.
};

static const char *without_version(struct symbol_table *table, const char *name, const char *at)
{
	char *copy = pool_allocate(&table->names, (size_t)(at - name) + 1, 1);
	return copy ? memcpy(copy, name, (size_t)(at - name)) : name;
}

static void add(struct filling *filling, const char *name, const GElf_Sym *entry)
{
	struct symbol_table *table = filling->table;
	unsigned char type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
	if (type == STT_FILE)
		filling->file = name && *name ? name : NULL;
	if (!name || !*name || type == STT_FILE || type == STT_SECTION ||
	    entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
		return;
	struct symbol *symbol = ARRAY_APPEND(table->symbols, table->count);
	const char *at = strchr(name, '@');
	if (symbol)
		*symbol = (struct symbol){
			.name = at ? without_version(table, name, at) : name,
			.file = binding == STB_LOCAL ? filling->file : NULL,
			.address = entry->st_value,
			.size = entry->st_size,
			.type = type,
			.binding = binding,
			.old_version = at && at[1] != '@',
		};
}

static int compare_addresses(const void *a, const void *b)
{
	const struct symbol *left = a, *right = b;
	return COMPARE(left->address, right->address);
}

// A label with no size stands for its own address alone.
static uint64_t end_of(const struct symbol *symbol)
{
	return symbol->type == STT_TLS ? 0 : symbol->address + GREATER(symbol->size, 1);
}

static void put_in_order(struct symbol_table *table)
{
	if (table->count)
		qsort(table->symbols, table->count, sizeof(struct symbol), compare_addresses);
	uint64_t reach = 0;
	FOR_EACH (symbol, table->symbols, table->count)
		symbol->reach = reach = GREATER(reach, end_of(symbol));
}

void symbol_table_read_file(struct symbol_table *table, Elf *elf)
{
	Elf_Scn *section = module_elf_section(elf, ".symtab");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	if (!data)
		return;
	size_t names = elf64_getshdr(section)->sh_link;
	struct filling filling = { table };
	GElf_Sym entry;
	for (int i = 1; gelf_getsym(data, i, &entry); i++)
		add(&filling, elf_strptr(elf, names, entry.st_name), &entry);
	put_in_order(table);
}

void symbol_table_read_module(struct symbol_table *table, Dwfl_Module *module)
{
	struct filling filling = { table };
	int count = dwfl_module_getsymtab(module);
	for (int i = 1; i < count; i++) {
		GElf_Sym entry;
		GElf_Addr address;
		const char *name =
			dwfl_module_getsym_info(module, i, &entry, &address, NULL, NULL, NULL);
		if (name)
			add(&filling, pool_copy_text(&table->names, name), &entry);
	}
	put_in_order(table);
}

void symbol_table_deinit(struct symbol_table *table)
{
	free(table->symbols);
	pool_deinit(&table->names);
}

// Lower is better. Of libc's read, __read, __libc_read and __GI___libc_read, people know the first.
static size_t rank(const struct symbol *symbol)
{
	size_t kind =
		!symbol->size * 4U + (symbol->binding == STB_LOCAL) * 2U + symbol->old_version;
	return kind << 24 | LESSER(strspn(symbol->name, "_"), 255) << 16 |
	       LESSER(strlen(symbol->name), 0xffff);
}

const struct symbol *symbol_table_before(const struct symbol_table *table, uint64_t address)
{
	size_t count = ARRAY_COUNT_UP_TO(table->symbols, table->count, address, address);
	return count ? symbol_table_at(table, table->symbols[count - 1].address) : NULL;
}

const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address)
{
	size_t after = ARRAY_COUNT_UP_TO(table->symbols, table->count, address, address);
	const struct symbol *best = NULL;
	while (after-- && table->symbols[after].reach > address) {
		const struct symbol *symbol = &table->symbols[after];
		if (best && best->size && symbol->address < best->address)
			break;
		if (address < end_of(symbol) && (!best || rank(symbol) < rank(best)))
			best = symbol;
	}
	return best;
}
