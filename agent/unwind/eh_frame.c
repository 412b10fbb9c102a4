#include "agent/unwind/eh_frame.h"

#define MAX_AUGMENTATION 8
#define TABLE_ROW_SIZE 8

static struct cursor cursor_at(struct table_memory *memory, uint64_t address)
{
	return (struct cursor){ memory, address, memory->end };
}

static uint64_t table_address(struct table_memory *memory, uint64_t header, uint64_t cell)
{
	struct cursor cursor = cursor_at(memory, cell);
	return header + (uint64_t)cursor_signed(&cursor, 4);
}

// The address of the last entry that begins at or before `pc`, or 0.
static uint64_t search(struct table_memory *memory, uint64_t header, uint64_t pc)
{
	struct cursor cursor = cursor_at(memory, header);
	uint64_t version = cursor_unsigned(&cursor, 1);
	unsigned section_encoding = cursor_unsigned(&cursor, 1);
	unsigned count_encoding = cursor_unsigned(&cursor, 1);
	if (version != 1 || cursor_unsigned(&cursor, 1) != (POINTER_FROM_HEADER | POINTER_S32))
		return 0;
	cursor_pointer(&cursor, section_encoding);
	uint64_t low = 0, high = (uint32_t)cursor_pointer(&cursor, count_encoding);
	while (low < high) {
		uint64_t middle = (low + high) / 2;
		if (table_address(memory, header, cursor.at + middle * TABLE_ROW_SIZE) <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? table_address(memory, header, cursor.at + low * TABLE_ROW_SIZE - 4) : 0;
}

static struct cursor entry_at(struct table_memory *memory, uint64_t address)
{
	struct cursor cursor = cursor_at(memory, address);
	return cursor_take(&cursor, cursor_unsigned(&cursor, 4));
}

static void read_augmentation(struct cursor data, const char *letters, struct frame_entry *entry)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			entry->pointer_encoding = cursor_unsigned(&data, 1);
		else if (*letters == 'P')
			cursor_pointer(&data, cursor_unsigned(&data, 1) & POINTER_FORMAT);
		else if (*letters == 'L')
			cursor_take(&data, 1);
		else if (*letters == 'S')
			entry->is_signal = true;
		else
			return;
	}
}

// Returns whether the entries that refer to it have augmentation data.
static bool read_common(struct cursor cursor, struct frame_entry *entry)
{
	uint64_t id = cursor_unsigned(&cursor, 4), version = cursor_unsigned(&cursor, 1);
	char letters[MAX_AUGMENTATION + 1] = "";
	for (size_t i = 0; i < MAX_AUGMENTATION && (!i || letters[i - 1]); i++)
		letters[i] = (char)cursor_unsigned(&cursor, 1);
	cursor.memory->failed |= id || (version != 1 && version != 3) ||
				 letters[MAX_AUGMENTATION - 1] || (*letters && *letters != 'z');
	entry->code_unit = cursor_uleb(&cursor);
	entry->data_unit = cursor_sleb(&cursor);
	entry->return_register = version == 1 ? cursor_unsigned(&cursor, 1) : cursor_uleb(&cursor);
	if (*letters)
		read_augmentation(cursor_take(&cursor, cursor_uleb(&cursor)), letters + 1, entry);
	entry->initial_program = cursor;
	return *letters;
}

bool eh_frame_find(struct table_memory *memory, uint64_t header, uint64_t pc,
		   struct frame_entry *ret)
{
	struct cursor cursor = entry_at(memory, search(memory, header, pc));
	uint64_t common = cursor.at;
	common -= cursor_unsigned(&cursor, 4);
	*ret = (struct frame_entry){ 0 };
	bool is_augmented = read_common(entry_at(memory, common), ret);
	ret->function = cursor_pointer(&cursor, ret->pointer_encoding);
	uint64_t size = cursor_pointer(&cursor, ret->pointer_encoding & POINTER_FORMAT);
	if (is_augmented)
		cursor_take(&cursor, cursor_uleb(&cursor));
	ret->program = cursor;
	return !memory->failed && pc - ret->function < size;
}
