// One-sided calls that move data or synchronise.
#include "interpose/mpi/forwarded/object.h"

// clang-format off
#define CREATE(name, plain, Count, Unit)                                                                               \
	MP_FORWARDED_CONSTRUCTOR(name, plain, mp_fits_int(unit),                                                       \
		(void *base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, MPI_Win *made),                   \
		(base, size, unit, info, comm, made))
#define ALLOCATE(name, plain, Count, Unit)                                                                             \
	MP_FORWARDED_CONSTRUCTOR(name, plain, mp_fits_int(unit),                                                       \
		(MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *made),                   \
		(size, unit, info, comm, base, made))

MP_BOTH_FORMS(CREATE, Win_create)
MP_BOTH_FORMS(ALLOCATE, Win_allocate)
MP_BOTH_FORMS(ALLOCATE, Win_allocate_shared)
MP_FORWARDED_CONSTRUCTOR(Win_create_dynamic, Win_create_dynamic, true, (MPI_Info info, MPI_Comm comm, MPI_Win *made),
	(info, comm, made))
MP_FORWARDED_DESTRUCTOR(Win_free, MPI_Win)

// `rest` is what follows the target's type.
#define ACCESS(name, plain, Count, Displacement, Buffer, rest, rest_names)                                             \
	MP_ENTRY(name, Buffer *buffer, Count count, MPI_Datatype type, int target, MPI_Aint place, Count target_count, \
		MPI_Datatype target_type, MP_UNWRAP rest)                                                              \
	{                                                                                                              \
		struct mp_call call = MP_CALL(name);                                                                   \
		return MP_FORWARD_NARROWING(&call, name, plain, mp_fits_int(count) && mp_fits_int(target_count),       \
			buffer, count, type, target, place, target_count, target_type, MP_UNWRAP rest_names);          \
	}
#define FETCH(name, plain, Count, Displacement, rest, rest_names)                                                      \
	MP_ENTRY(name, const void *buffer, Count count, MPI_Datatype type, void *old, Count old_count,                 \
		MPI_Datatype old_type, int target, MPI_Aint place, Count target_count, MPI_Datatype target_type,       \
		MPI_Op op, MP_UNWRAP rest)                                                                             \
	{                                                                                                              \
		struct mp_call call = MP_CALL(name);                                                                   \
		return MP_FORWARD_NARROWING(&call, name, plain,                                                        \
			mp_fits_int(count) && mp_fits_int(old_count) && mp_fits_int(target_count), buffer, count,      \
			type, old, old_count, old_type, target, place, target_count, target_type, op,                  \
			MP_UNWRAP rest_names);                                                                         \
	}

MP_BOTH_FORMS(ACCESS, Put, const void, (MPI_Win window), (window))
MP_BOTH_FORMS(ACCESS, Get, void, (MPI_Win window), (window))
MP_BOTH_FORMS(ACCESS, Accumulate, const void, (MPI_Op op, MPI_Win window), (op, window))
MP_BOTH_FORMS(FETCH, Get_accumulate, (MPI_Win window), (window))
MP_BOTH_FORMS(ACCESS, Rput, const void, (MPI_Win window, MPI_Request *request), (window, request))
MP_BOTH_FORMS(ACCESS, Rget, void, (MPI_Win window, MPI_Request *request), (window, request))
MP_BOTH_FORMS(ACCESS, Raccumulate, const void, (MPI_Op op, MPI_Win window, MPI_Request *request), (op, window, request))
MP_BOTH_FORMS(FETCH, Rget_accumulate, (MPI_Win window, MPI_Request *request), (window, request))
MP_FORWARDED(Fetch_and_op,
	(const void *buffer, void *old, MPI_Datatype type, int target, MPI_Aint place, MPI_Op op, MPI_Win window),
	(buffer, old, type, target, place, op, window))
MP_FORWARDED(Compare_and_swap,
	(const void *buffer, const void *expected, void *old, MPI_Datatype type, int target, MPI_Aint place,
	 MPI_Win window),
	(buffer, expected, old, type, target, place, window))

MP_FORWARDED_COLLECTIVE(Win_fence, window, (int assertions, MPI_Win window), (assertions, window))
MP_FORWARDED(Win_set_info, (MPI_Win window, MPI_Info info), (window, info))
MP_FORWARDED(Win_post, (MPI_Group group, int assertions, MPI_Win window), (group, assertions, window))
MP_FORWARDED(Win_start, (MPI_Group group, int assertions, MPI_Win window), (group, assertions, window))
MP_FORWARDED(Win_complete, (MPI_Win window), (window))
MP_FORWARDED(Win_wait, (MPI_Win window), (window))
MP_FORWARDED(Win_test, (MPI_Win window, int *flag), (window, flag))
MP_FORWARDED(Win_lock, (int kind, int target, int assertions, MPI_Win window), (kind, target, assertions, window))
MP_FORWARDED(Win_unlock, (int target, MPI_Win window), (target, window))
MP_FORWARDED(Win_lock_all, (int assertions, MPI_Win window), (assertions, window))
MP_FORWARDED(Win_unlock_all, (MPI_Win window), (window))
MP_FORWARDED(Win_flush, (int target, MPI_Win window), (target, window))
MP_FORWARDED(Win_flush_local, (int target, MPI_Win window), (target, window))
MP_FORWARDED(Win_flush_all, (MPI_Win window), (window))
MP_FORWARDED(Win_flush_local_all, (MPI_Win window), (window))
// clang-format on
