#include "trace/format/acl.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

typedef struct posix_acl_xattr_entry AclEntry;

enum { HEADER_SIZE = sizeof(struct posix_acl_xattr_header), NOT_IN_MODE = -1 };

bool acl_is_trivial(size_t size)
{
    return size <= HEADER_SIZE + 3 * sizeof(AclEntry);
}

/* Where the entry's permissions lie in a mode. Any ACL that is not trivial has a mask. */
static int shift_of(const AclEntry *entry, size_t size)
{
    if (entry->e_tag == (acl_is_trivial(size) ? ACL_GROUP_OBJ : ACL_MASK))
        return 3;
    return entry->e_tag == ACL_USER_OBJ ? 6 : (entry->e_tag == ACL_OTHER ? 0 : NOT_IN_MODE);
}

uint32_t acl_mode(const uint8_t *acl, size_t size)
{
    uint32_t mode = 0;
    AclEntry entry;
    for (size_t at = HEADER_SIZE; at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, acl + at, sizeof entry);
        if (shift_of(&entry, size) != NOT_IN_MODE)
            mode |= (entry.e_perm & 7U) << shift_of(&entry, size);
    }
    return mode;
}

void acl_set_mode(uint8_t *acl, size_t size, uint32_t mode)
{
    AclEntry entry;
    for (size_t at = HEADER_SIZE; at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, acl + at, sizeof entry);
        if (shift_of(&entry, size) != NOT_IN_MODE)
            entry.e_perm = mode >> shift_of(&entry, size) & 7;
        memcpy(acl + at, &entry, sizeof entry);
    }
}
