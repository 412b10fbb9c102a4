// A fast hash that detects torn or overwritten data. It is no defence against an attacker.
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL + 1;
	return hash ^ (hash >> 32);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
	const unsigned char *bytes = data;
	for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t), bytes += sizeof(uint64_t)) {
		uint64_t word;
		__builtin_memcpy(&word, bytes, sizeof(word));
		hash = hash_word(hash, word);
	}
	while (size--)
		hash = hash_word(hash, *bytes++);
	return hash;
}
