/* A *trait* is what an operation is like as far as a crash goes: its shape, the parts that it has,
 * and what passes before it is durable. In a program that repeats itself, an operation that was
 * handled unlike its peers has a trait of its own. */
#pragma once

#include "crashgen/model/plan.h"

typedef uint32_t Trait;

/* By Seq, from 0: shapes, with what is made up folded away, and with the words of the acks. */
uint32_t *plain_shapes(const Trace *trace);

/* By Seq, from 0. */
Trait *traits_of_plan(const Plan *plan);
