/* Stacks as text, from the symbols and debug information on this machine. */
#pragma once

#include "fs/stacks/walk.h"

typedef struct Symbols Symbols;

Symbols *symbols_new(void);
void symbols_free(Symbols *symbols);

char *symbols_describe(Symbols *symbols, const Stack *stack);
