// Reading a value whole, within limits.
#include <string.h>

#include "libattach/base/scope.h"
#include "libattach/print/values.h"
#include "proto/macros.h"

#define MAX_DEPTH 10 // A reply must fit the depth that Varlink readers take.
#define USUAL_ELEMENTS 200
#define USUAL_BYTES 4096
#define MOST_ELEMENTS 100000
#define MOST_BYTES (1 << 20)
#define NO_LENGTH UINT64_MAX

static struct latt_error *show(struct printing *printing, struct value value, int depth,
			       struct latt_value *ret);

// How many of `count` to show, at `cost` bytes each.
static size_t allow(struct printing *printing, uint64_t count, size_t limit, size_t cost,
		    const char *what, struct latt_value *value)
{
	size_t allowed = LESSER(LESSER(count, limit), printing->room / cost);
	printing->room -= allowed * cost;
	if (allowed == count)
		return allowed;
	value->cut = true;
	if (allowed < limit)
		printing_note_gap(printing, "value", "it is too large to show whole; print a part");
	else
		printing_note_gap(printing, "value", "%s past the first %zu are left out; %s", what,
				  limit,
				  printing->opts.flags & LATT_PRINT_ALL ? "print a part with @"
									: "--all shows more");
	return allowed;
}

static size_t byte_limit(const struct printing *printing)
{
	return printing->opts.flags & LATT_PRINT_ALL || printing->opts.dump_bytes ? MOST_BYTES
										  : USUAL_BYTES;
}

struct latt_error *show_bytes(struct printing *printing, uint64_t address, uint64_t size,
			      struct latt_value *ret)
{
	size_t wanted = allow(printing, size, byte_limit(printing), 1, "bytes", ret);
	unsigned char *bytes = pool_allocate(printing->pool, wanted + 1, 1);
	if (!bytes)
		return error_no_memory();
	ret->kind = LATT_VALUE_BYTES;
	ret->bytes = bytes;
	ret->count = process_read_some(printing->loader.process, address, bytes, wanted);
	if (ret->count == wanted)
		return NULL;
	if (!ret->count)
		return value_unreadable(address);
	ret->cut = true;
	printing_note_gap(printing, "value", "the memory from 0x%lx on is unreadable",
			  address + ret->count);
	return NULL;
}

// Up to a NUL or to `length`. A page at a time, since the next may not be there.
static struct latt_error *show_string(struct printing *printing, uint64_t address, uint64_t length,
				      struct latt_value *ret)
{
	size_t most = LESSER(length, LESSER(byte_limit(printing), printing->room) + 1), have = 0;
	AUTO_FREE char *text = malloc(most + 1);
	if (!text)
		return error_no_memory();
	for (size_t step; have < most; have += step) {
		step = LESSER(most - have, CPU_PAGE_SIZE - (address + have) % CPU_PAGE_SIZE);
		if (!read_bytes(&printing->loader.process->reader, address + have, text + have,
				step)) {
			if (!have)
				return value_unreadable(address);
			printing_note_gap(printing, "value",
					  "a string runs into unreadable memory");
			ret->cut = true;
			break;
		}
		if (memchr(text + have, '\0', step))
			most = have + step;
	}
	text[allow(printing, strnlen(text, have), byte_limit(printing), 1, "characters", ret)] =
		'\0';
	ret->kind = LATT_VALUE_STRING;
	ret->text = pool_copy_text(printing->pool, text);
	return NULL;
}

static bool is_text(const struct printing *printing, const struct type *element)
{
	const struct type *bare = type_bare(element);
	return bare->kind == TYPE_CHARACTER && bare->name && strcmp(bare->name, "char") == 0 &&
	       !(printing->opts.flags & LATT_PRINT_HEX);
}

static void show_pointer(struct printing *printing, const struct type *target, uint64_t address,
			 struct latt_value *ret)
{
	ret->kind = LATT_VALUE_POINTER;
	ret->integer = address;
	if (address && is_text(printing, target))
		latt_error_destroy(show_string(printing, address, NO_LENGTH, ret));
	if (address && ret->kind == LATT_VALUE_POINTER)
		ret->text = place_symbol(printing, address);
}

// Its name; or for a set of flags, theirs.
static const char *enumerator_name(struct printing *printing, const struct type *bare,
				   uint64_t number)
{
	Dwarf_Die die = bare->die;
	const char *flags[64] = { 0 }, *list = NULL;
	bool are_flags = true;
	FOR_EACH_CHILD(child, &die)
	{
		uint64_t each;
		if (dwarf_tag(&child) != DW_TAG_enumerator ||
		    !die_number(&child, DW_AT_const_value, &each))
			continue;
		if (value_integer(bare, each).integer == number)
			return pool_copy_text(printing->pool, dwarf_diename(&child));
		are_flags &= !(each & (each - 1));
		if (each)
			flags[__builtin_ctzll(each)] = dwarf_diename(&child);
	}
	for (; are_flags && number; number &= number - 1) {
		const char *flag = flags[__builtin_ctzll(number)];
		if (!flag)
			return NULL;
		list = printing_format(printing, "%s%s%s", list ? list : "", list ? " | " : "",
				       flag);
	}
	return list;
}

static struct latt_error *show_number(struct printing *printing, struct value value,
				      struct latt_value *ret)
{
	const struct type *bare = type_bare(value.type);
	bool is_errno = value.is_errno;
	TRY(value_load(printing, &value));
	ret->integer = value.integer;
	ret->real = value.real;
	ret->kind = bare->is_signed ? LATT_VALUE_SIGNED : LATT_VALUE_UNSIGNED;
	if (bare->kind == TYPE_REAL)
		ret->kind = LATT_VALUE_REAL;
	else if (bare->kind == TYPE_POINTER)
		show_pointer(printing, bare->target, value.integer, ret);
	else if (bare->kind == TYPE_BOOLEAN && value.integer <= 1)
		ret->kind = LATT_VALUE_BOOLEAN;
	else if (bare->kind == TYPE_ENUM &&
		 (ret->text = enumerator_name(printing, bare, value.integer)))
		ret->kind = LATT_VALUE_ENUM;
	else if (bare->kind == TYPE_CHARACTER && value.integer >= ' ' && value.integer <= '~')
		ret->text = printing_format(printing, "'%c'", (char)value.integer);
	else if (is_errno && value.integer && strerrorname_np((int)value.integer))
		ret->text = printing_format(printing, "(%s)", strerrorname_np((int)value.integer));
	return NULL;
}

// Destroys the error.
static void become_unknown(struct printing *printing, struct latt_error *error,
			   struct latt_value *value)
{
	const char *message = latt_error_message(error);
	value->kind = LATT_VALUE_UNKNOWN;
	value->text = printing_format(printing, "%.*s", (int)strcspn(message, ";"), message);
	printing_note_gap(printing, "value", "%s", message);
	latt_error_destroy(error);
}

static struct latt_value *make_items(struct printing *printing, size_t count,
				     struct latt_value *ret)
{
	struct latt_value *items = POOL_ARRAY(printing->pool, struct latt_value, count);
	const struct latt_value **list =
		POOL_ARRAY(printing->pool, const struct latt_value *, count);
	for (size_t i = 0; items && list && i < count; i++)
		list[i] = &items[i];
	ret->items = list;
	return list ? items : NULL;
}

static struct latt_error *show_array(struct printing *printing, const struct type *array,
				     uint64_t address, int depth, struct latt_value *ret)
{
	if (array->count == UNBOUNDED || !array->count) {
		show_pointer(printing, array->target, address, ret);
		return NULL;
	}
	if (is_text(printing, array->target))
		return show_string(printing, address, array->count, ret);
	size_t limit = printing->opts.flags & LATT_PRINT_ALL ? MOST_ELEMENTS : USUAL_ELEMENTS;
	size_t count = allow(printing, array->count, limit, sizeof(*ret), "elements", ret);
	struct latt_value *items = make_items(printing, count, ret);
	ret->kind = LATT_VALUE_ARRAY;
	FOR_EACH (item, items, count) {
		uint64_t at = address + ret->count++ * (array->size / array->count);
		struct latt_error *error =
			show(printing, value_at(array->target, at), depth + 1, item);
		if (!error)
			continue;
		become_unknown(printing, error, item);
		ret->cut |= ret->count < array->count;
		break;
	}
	return NULL;
}

static struct latt_error *show_rust_string(struct printing *printing, uint64_t address,
					   const struct members *members, struct latt_value *ret)
{
	struct value parts[2];
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		TRY(value_of_member(printing, address, &members->each[i], &parts[i]));
		TRY(value_load(printing, &parts[i]));
	}
	return show_string(printing, parts[0].integer, parts[1].integer, ret);
}

static struct latt_error *show_structure(struct printing *printing, struct value value, int depth,
					 struct latt_value *ret)
{
	TRY(value_as_structure(printing, &value));
	const struct members *members = members_of(printing, value.type);
	if (members->count == 2 && value.type->name && strcmp(value.type->name, "&str") == 0)
		return show_rust_string(printing, value.address, members, ret);
	size_t count = allow(printing, members->count, SIZE_MAX, sizeof(*ret), "members", ret);
	struct latt_value *items = make_items(printing, count, ret);
	ret->kind = LATT_VALUE_STRUCT;
	FOR_EACH (member, members->each, items ? count : 0) {
		if (!value_has_member(printing, value.address, members, member))
			continue;
		struct latt_value *item = &items[ret->count++];
		struct value part;
		struct latt_error *error = value_of_member(printing, value.address, member, &part);
		item->name = member->name;
		if (error || (error = show(printing, part, depth + 1, item)))
			become_unknown(printing, error, item);
	}
	return NULL;
}

static struct latt_error *show(struct printing *printing, struct value value, int depth,
			       struct latt_value *ret)
{
	const struct type *bare = type_complete(printing, value.type);
	ret->size = (int64_t)bare->size;
	if ((bare->kind == TYPE_STRUCT || bare->kind == TYPE_ARRAY) && printing_is_late(printing))
		return error_create(LATT_ERROR_TIMEOUT, "time ran out; give a longer --timeout");
	if ((bare->kind == TYPE_STRUCT || bare->kind == TYPE_ARRAY) && depth == MAX_DEPTH)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "it nests more than %d deep; print a member", MAX_DEPTH);
	switch (bare->kind) {
	case TYPE_DAMAGED:
	case TYPE_VOID:
	case TYPE_REFERENCE:
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "the DWARF of its type is damaged; --dump shows the bytes");
	case TYPE_UNKNOWN:
	case TYPE_OPAQUE:
		return show_bytes(printing, value.address, bare->size, ret);
	case TYPE_FUNCTION:
		ret->size = LATT_UNKNOWN;
		show_pointer(printing, bare, value.address, ret);
		return NULL;
	case TYPE_ARRAY:
		return show_array(printing, bare, value.address, depth, ret);
	case TYPE_STRUCT:
		return show_structure(printing, value, depth, ret);
	default:
		break;
	}
	struct latt_error *error = show_number(printing, value, ret);
	if (!error || bare->size <= sizeof(uint64_t))
		return error;
	latt_error_destroy(error);
	return show_bytes(printing, value.address, bare->size, ret);
}

struct latt_error *show_value(struct printing *printing, struct value value, struct latt_value *ret)
{
	struct latt_process *process = printing->loader.process;
	char first;
	if (value.in_memory && type_bare(value.type)->size &&
	    !READ_VALUE(&process->reader, value.address, &first))
		return value_unreadable(value.address);
	struct page_cache cache;
	process_cache_begin(process, &cache);
	struct latt_error *error = show(printing, value, 0, ret);
	process_cache_end(process);
	return error;
}
