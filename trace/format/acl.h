/* POSIX ACLs, as the values of their extended attributes.
 *
 * Three entries of an access ACL repeat the mode: the owner's, the others', and the mask. A tree
 * keeps those as zeros, so that no loss of a chmod can set the two at odds. */
#pragma once

#include <linux/xattr.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline bool is_access_acl(const char *name)
{
    return strcmp(name, XATTR_NAME_POSIX_ACL_ACCESS) == 0;
}

/* The permission bits that the three entries stand for. */
uint32_t acl_mode(const uint8_t *acl, size_t size);
void acl_set_mode(uint8_t *acl, size_t size, uint32_t mode);
/* Whether it says no more than a mode does. */
bool acl_is_trivial(size_t size);
