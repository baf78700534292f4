#include "tests/support/schedules.h"

#include "workloads/simulator/memory_disk.h"
#include "workloads/simulator/random_schedule.h"

Trace *schedule_in_memory(const SimulatorOptions *options, const Policy *policy, uint32_t seed)
{
    g_autoptr(Scheduler) scheduler = scheduler_new(ON_FIBERS);
    g_autoptr(Simulation) simulation = simulation_new(options, policy, scheduler);
    g_autoptr(MemoryDisk) disk = memory_disk_new(options, scheduler);
    g_auto(RandomSchedule) schedule = random_schedule_new(scheduler, seed);
    const bool has_run = simulation_run(simulation, memory_disk_reset(disk), random_schedule_choose,
                                        &schedule, NULL);
    Trace *trace = memory_disk_trace(disk, NULL);
    g_assert(has_run && trace);
    return trace;
}

const Policy *policy_for_seed(uint32_t seed)
{
    size_t count = 0;
    while (policies[count].name)
        count++;
    g_assert(count > 0);
    return &policies[seed % count];
}
