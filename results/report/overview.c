#include "results/report/overview.h"

/* Places count from 1, and the array grows to have this one. */
static json_t *item_at(json_t *array, json_int_t place, json_t *(*new_item)(void))
{
    while ((json_int_t)json_array_size(array) < place)
        json_array_append_new(array, new_item());
    return json_array_get(array, (size_t)place - 1);
}

static void copy_member(json_t *to, const json_t *from, const char *name)
{
    json_object_set(to, name, json_object_get(from, name));
}

static json_t *list_models(const json_t *campaigns)
{
    json_t *models = json_array();
    for (size_t i = 0; i < json_array_size(campaigns); i++) {
        const json_t *campaign = json_array_get(campaigns, i);
        copy_member(item_at(models, listed_number(campaign, "column"), json_object), campaign,
                    "model");
    }
    return models;
}

/* A cell lists its campaigns. Their sum would mislead: they may share states, or not a checker. */
static json_t *list_lines(const json_t *campaigns, size_t model_count)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < json_array_size(campaigns); i++) {
        json_t *campaign = json_array_get(campaigns, i);
        json_t *line = item_at(lines, listed_number(campaign, "line"), json_object);
        if (!json_object_size(line)) {
            copy_member(line, campaign, "workload");
            copy_member(line, campaign, "policy");
            json_object_set(line, "build", json_object_get(campaign, "version"));
            copy_member(line, campaign, "role");
            json_object_set_new(line, "cells", json_array());
        }
        json_t *cells = json_object_get(line, "cells");
        item_at(cells, (json_int_t)model_count, json_array);
        json_array_append(item_at(cells, listed_number(campaign, "column"), json_array), campaign);
    }
    return lines;
}

static void link_to_finding(json_t *campaign, const json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (listed_number(finding, "campaign") == listed_number(campaign, "id")) {
            json_object_set(campaign, "first_finding", json_object_get(finding, "id"));
            return;
        }
    }
}

json_t *overview_values(json_t *campaigns, const json_t *findings)
{
    uint64_t states = 0, failed = 0;
    bool has_policies = false;
    for (size_t i = 0; i < json_array_size(campaigns); i++) {
        json_t *campaign = json_array_get(campaigns, i);
        states += (uint64_t)listed_number(campaign, "states");
        failed += (uint64_t)listed_number(campaign, "failed");
        has_policies |= json_is_string(json_object_get(campaign, "policy"));
        link_to_finding(campaign, findings);
    }
    json_t *models = list_models(campaigns);
    return json_pack("{sO so so sb sI sI sI}", "campaigns", campaigns, "models", models, "lines",
                     list_lines(campaigns, json_array_size(models)), "has_policies", has_policies,
                     "campaign_count", (json_int_t)json_array_size(campaigns), "all_states",
                     (json_int_t)states, "all_failed", (json_int_t)failed);
}
