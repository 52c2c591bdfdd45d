#include <uthash.h>

#include "engine/layout/layout.h"
#include "engine/memory.h"
#include "engine/remote/protocol.h"

struct mp_key {
	uint64_t name[2];
	struct mp_chain regions;
	UT_hash_handle hh;
};

static struct mp_key *find_key(struct mp_remote *remote, uint64_t space, uint64_t key)
{
	uint64_t name[2] = {space, key};
	struct mp_key *found;
	HASH_FIND(hh, remote->keys, name, sizeof name, found);
	return found;
}

bool mp_remote_has_key(struct mp_remote *remote, uint64_t space, uint64_t key)
{
	return find_key(remote, space, key);
}

void mp_remote_expose(struct mp_remote *remote, struct mp_region *region)
{
	struct mp_key *key = find_key(remote, region->space, region->key);
	if (!key) {
		key = mp_allocate(sizeof *key);
		*key = (struct mp_key){.name = {region->space, region->key}};
		mp_chain_init(&key->regions);
		HASH_ADD(hh, remote->keys, name, sizeof key->name, key);
	}
	mp_chain_append(&key->regions, &region->siblings);
}

static void forget_key(struct mp_remote *remote, struct mp_key *key)
{
	HASH_DEL(remote->keys, key);
	free(key);
}

void mp_remote_withdraw(struct mp_remote *remote, struct mp_region *region)
{
	mp_chain_remove(&region->siblings);
	struct mp_key *key = find_key(remote, region->space, region->key);
	if (mp_chain_is_empty(&key->regions))
		forget_key(remote, key);
	mp_refuse_transfers(remote, region);
}

void mp_forget_regions(struct mp_remote *remote)
{
	struct mp_key *key, *next;
	HASH_ITER (hh, remote->keys, key, next)
		forget_key(remote, key);
}

static unsigned rights_needed(const struct mp_request *request)
{
	bool changes = request->action == MP_REMOTE_WRITE ||
	               (request->action == MP_REMOTE_ATOMIC && request->atomic.update != MP_UPDATE_NOTHING);
	return (changes ? MP_MAY_WRITE : 0) | (mp_has_result(request) ? MP_MAY_READ : 0);
}

enum mp_refusal mp_locate(struct mp_remote *remote, const struct mp_request *request, struct mp_buffer *target,
                          struct mp_region **region)
{
	struct mp_key *key = find_key(remote, request->space, request->key);
	if (!key)
		return MP_REFUSED_KEY;
	ptrdiff_t low, high;
	mp_buffer_bounds(target, &low, &high);
	MP_CHAIN_EACH (link, &key->regions) {
		struct mp_region *candidate = MP_CONTAINER(link, struct mp_region, siblings);
		// Unsigned, so that an address below the start lands far past the end.
		uint64_t first = request->address - candidate->start + (uint64_t)low;
		if (first > candidate->size || (uint64_t)high - (uint64_t)low > candidate->size - first)
			continue;
		if (rights_needed(request) & ~candidate->rights)
			return MP_REFUSED_RIGHTS;
		target->base = (void *)((uintptr_t)candidate->base + first - (uintptr_t)low);
		*region = candidate;
		return MP_NOT_REFUSED;
	}
	return MP_REFUSED_RANGE;
}
