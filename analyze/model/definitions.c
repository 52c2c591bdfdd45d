// What a process's numbers stand for: peers, objects, sites, datatypes and communicators.
#include <sys/param.h>
#include <xxhash.h>

#include "analyze/model/private.h"

enum { PART_NUMBERS = 5 };

struct mp_process *mp_peer_of(struct mp_process *process, uint32_t peer)
{
	if (peer == MP_ANY)
		return NULL;
	struct mp_process *known =
	        mp_map_get(&process->foreign_peers, peer) ?: mp_map_get(&process->job->processes, peer);
	return known ?: mp_model_process(process->model, (struct mp_identity){process->identity.job, peer});
}

static void define_python_function(const struct mp_model_step *step,
                                   const struct mp_python_function_defined_event *event)
{
	struct mp_elf_object *function = mp_sites_script(&step->process->model->sites, event->file ?: "",
	                                                 event->function ?: "", event->modified_ns);
	function->size = event->size;
	mp_map_set(&step->process->objects, event->object, function);
}

static void define_site(struct mp_model_step *step, const struct mp_site_defined_event *event)
{
	struct mp_model *model = step->process->model;
	MP_ARRAY(struct mp_object_offset) addresses = {0};
	for (uint32_t i = 0; i < event->objects.count && i < event->addresses.count; i++) {
		struct mp_elf_object *object = mp_map_get(&step->process->objects, event->objects.items[i]);
		MP_PUSH(addresses, (struct mp_object_offset){object, event->addresses.items[i]});
	}
	step->site = mp_sites_site(&model->sites, event->call ?: "", addresses.items, addresses.count);
	mp_map_set(&step->process->sites, event->site, step->site);
	free(addresses.items);
}

void mp_datatype_free(struct mp_model *model, struct mp_datatype *type)
{
	mp_model_release(model, MP_OF_DATATYPE, type);
	MP_EACH (part, type->parts)
		mp_datatype_drop(model, part->type);
	free(type->parts.items);
	free(type->name);
	free(type);
}

static void define_type(struct mp_model_step *step, const struct mp_type_defined_event *event)
{
	struct mp_model *model = step->process->model;
	struct mp_datatype *earlier = step->type;
	if (earlier && step->restated && step->process->pending_is_known)
		return;
	struct mp_datatype *type = step->type = mp_datatype_hold(mp_model_allocate(model, MP_OF_DATATYPE));
	type->size = event->size;
	type->extent = event->extent;
	type->name = mp_copy_text(event->name ?: "");
	for (uint32_t i = 0; i + PART_NUMBERS <= event->parts.count; i += PART_NUMBERS) {
		const int64_t *part = (const int64_t *)event->parts.items + i;
		struct mp_datatype *inner = mp_datatype_hold(mp_datatype_of(step->process, part[0]));
		MP_PUSH(type->parts, (struct mp_datatype_part){inner, part[1], part[2], part[3], part[4]});
	}
	mp_map_set(&step->process->types, event->type, type);
	mp_datatype_drop(model, earlier);
}

void mp_communicator_free(struct mp_model *model, struct mp_communicator *comm)
{
	mp_model_release(model, MP_OF_COMM, comm);
	mp_table_remove(&model->internal->communicators, &comm->entry);
	free(comm->groups[0].runs);
	free(comm->groups[1].runs);
	free(comm->departed[0]);
	free(comm->departed[1]);
	free(comm->name);
	free(comm);
}

struct mp_process *mp_member(struct mp_model *model, const struct mp_communicator *comm, uint32_t side, uint32_t rank)
{
	uint32_t world_rank = rank < comm->groups[side].size ? mp_group_peer(&comm->groups[side], rank) : MP_ANY;
	if (world_rank >= comm->job->size)
		return NULL;
	return mp_map_get(&comm->job->processes, world_rank)
	               ?: mp_model_process(model, (struct mp_identity){comm->job->id, world_rank});
}

uint32_t mp_members_with_gaps(struct mp_model *model, struct mp_communicator *comm)
{
	uint32_t size = comm->groups[0].size + comm->groups[1].size;
	if (comm->gaps_counted == model->gaps || comm->members_with_gaps == size)
		return comm->members_with_gaps;
	comm->gaps_counted = model->gaps;
	comm->members_with_gaps = 0;
	for (uint32_t side = 0; side < 2; side++)
		for (uint32_t rank = 0; rank < comm->groups[side].size; rank++) {
			const struct mp_process *member = mp_member(model, comm, side, rank);
			comm->members_with_gaps += member && member->has_gap;
		}
	return comm->members_with_gaps;
}

uint64_t mp_collectives_started(struct mp_model *model, const struct mp_communicator *comm, uint32_t side,
                                uint32_t rank)
{
	const struct mp_process *member = mp_member(model, comm, side, rank);
	const struct mp_membership *membership = member ? mp_membership_of(member, comm->context) : NULL;
	if (membership && membership->comm == comm)
		return membership->collectives;
	return member && comm->departed[side] ? comm->departed[side][rank] : 0;
}

static uint64_t hash_group(struct mp_sequence list)
{
	return XXH3_64bits(list.items, list.count * sizeof *list.items);
}

static void leave_communicator(struct mp_model *model, struct mp_membership *membership)
{
	struct mp_communicator *comm = membership->comm;
	uint64_t **departed = &comm->departed[membership->side];
	if (membership->collectives && membership->rank != MP_ANY) {
		*departed = *departed ?: mp_allocate_zeroed(comm->groups[membership->side].size, sizeof **departed);
		(*departed)[membership->rank] = membership->collectives;
	}
	mp_communicator_drop(model, comm);
	free(membership);
}

// A flight recording may define a communicator before it states the job's size.
static struct mp_group parse_group(struct mp_model *model, struct mp_traced_job *job, struct mp_sequence list)
{
	for (uint32_t i = 0; !job->size_is_stated && i + 3 <= list.count; i += 3) {
		uint64_t first = list.items[i], last = first + (list.items[i + 1] - 1) * list.items[i + 2];
		mp_job_grow(model, job, MAX(first, last) + 1);
	}
	return mp_group_parse(list, job->size);
}

static struct mp_communicator *obtain_communicator(const struct mp_model_step *step,
                                                   const struct mp_comm_defined_event *event)
{
	struct mp_model *model = step->process->model;
	// The halves of a split may share a context, and the sides of an intercommunicator swap their lists.
	uint64_t who = hash_group(event->members) + hash_group(event->remote) + step->process->identity.job;
	struct mp_communicator *comm = mp_table_find(&model->internal->communicators, event->context, who);
	if (!comm) {
		comm = mp_model_allocate(model, MP_OF_COMM);
		comm->job = step->process->job;
		comm->context = event->context & ~(uint64_t)MP_PLANE_MASK;
		comm->groups[0] = parse_group(model, comm->job, event->members);
		comm->groups[1] = parse_group(model, comm->job, event->remote);
		mp_table_add(&model->internal->communicators, &comm->entry, event->context, who);
	}
	comm->site = comm->site ?: step->site;
	if (!comm->name || (event->name && *event->name))
		mp_replace_text(&comm->name, event->name);
	return comm;
}

static void define_communicator(struct mp_model_step *step, const struct mp_comm_defined_event *event)
{
	struct mp_process *process = step->process;
	struct mp_communicator *comm = step->comm = mp_communicator_hold(obtain_communicator(step, event));
	struct mp_membership *membership =
	        mp_membership_of(process, comm->context) ?: mp_allocate_zeroed(1, sizeof *membership);
	mp_map_set(&process->memberships, comm->context, membership);
	if (membership->comm != comm || !step->restated || event->collectives > membership->collectives)
		membership->collectives = event->collectives;
	mp_communicator_drop(process->model, membership->comm);
	membership->comm = comm;
	membership->side = comm->groups[1].size && mp_group_find(&comm->groups[0], process->identity.rank) == MP_ANY;
	membership->rank = mp_group_find(&comm->groups[membership->side], process->identity.rank);
}

static void add_peer(struct mp_model_step *step, const struct mp_peer_added_event *event)
{
	struct mp_model *model = step->process->model;
	step->peer = mp_model_process(model, (struct mp_identity){event->peer_job, event->peer_rank});
	mp_map_set(&step->process->foreign_peers, event->peer, step->peer);
}

bool mp_apply_to_definitions(struct mp_model_step *step)
{
	const union mp_event_payload *event = step->event;
	struct mp_model *model = step->process->model;
	switch (step->kind) {
	case MP_EVENT_peer_added:
		add_peer(step, &event->peer_added);
		break;
	case MP_EVENT_object_loaded:
		mp_map_set(&step->process->objects, event->object_loaded.object,
		           mp_sites_object(&model->sites, event->object_loaded.path ?: "",
		                           event->object_loaded.build_id ?: "", step->time));
		break;
	case MP_EVENT_python_function_defined:
		define_python_function(step, &event->python_function_defined);
		break;
	case MP_EVENT_site_defined:
		define_site(step, &event->site_defined);
		break;
	case MP_EVENT_type_defined:
		define_type(step, &event->type_defined);
		break;
	case MP_EVENT_comm_defined:
		define_communicator(step, &event->comm_defined);
		break;
	case MP_EVENT_comm_named:
		if (step->comm)
			mp_replace_text(&step->comm->name, event->comm_named.name);
		break;
	default:
		return false;
	}
	return true;
}

void mp_release_definitions(const struct mp_model_step *step)
{
	struct mp_process *process = step->process;
	if (step->kind == MP_EVENT_type_freed && step->type) {
		mp_map_set(&process->types, step->event->type_freed.type, NULL);
		mp_datatype_drop(process->model, step->type);
	}
	if (step->kind == MP_EVENT_comm_freed && step->comm) {
		struct mp_membership *membership = mp_membership_of(process, step->comm->context);
		mp_map_set(&process->memberships, step->comm->context, NULL);
		leave_communicator(process->model, membership);
	}
}

void mp_clear_definitions(struct mp_process *process)
{
	MP_SLOTS_EACH (slot, &process->types)
		mp_datatype_drop(process->model, slot->value);
	MP_SLOTS_EACH (slot, &process->memberships)
		leave_communicator(process->model, slot->value);
	mp_map_clear(&process->types);
	mp_map_clear(&process->memberships);
	mp_map_clear(&process->foreign_peers);
	mp_map_clear(&process->objects);
	mp_map_clear(&process->sites);
}
