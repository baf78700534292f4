/* 128-bit hashes as numbers: the hash of a set is the sum of its members', in any order. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h> /* the same hashes, with the widest instructions at hand */
#endif

typedef unsigned __int128 Hash;

enum { HASH_TEXT_SIZE = 33 };

static inline Hash hash_bytes(const void *bytes, size_t length)
{
    const XXH128_hash_t hash = XXH3_128bits(bytes, length);
    return (Hash)hash.high64 << 64 | hash.low64;
}

static inline Hash hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

/* The hash of several numbers or hashes, in order. */
#define HASH_OF(...) hash_bytes((const Hash[]){__VA_ARGS__}, sizeof((const Hash[]){__VA_ARGS__}))

static inline const char *hash_format(Hash hash, char text[HASH_TEXT_SIZE])
{
    for (int i = HASH_TEXT_SIZE - 2; i >= 0; i--, hash >>= 4)
        text[i] = "0123456789abcdef"[hash & 15];
    text[HASH_TEXT_SIZE - 1] = '\0';
    return text;
}

static inline Hash hash_parse(const char *text)
{
    Hash hash = 0;
    for (; g_ascii_isxdigit(*text); text++)
        hash = hash << 4 | (Hash)g_ascii_xdigit_value(*text);
    return hash;
}

/* A table whose keys are hashes. It owns them: insert hash_key(hash), look up &hash. */
GHashTable *hash_table_new(GDestroyNotify free_value);

static inline gpointer hash_key(Hash hash)
{
    return g_memdup2(&hash, sizeof hash);
}
