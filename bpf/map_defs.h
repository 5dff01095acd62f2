/* The maps that all objects share. The loader hands each object the same ones. */
#pragma once

#include "abi/calls.h"
#include "abi/keepings.h"
#include "abi/maps.h"
#include "abi/samples.h"
#include "abi/sizes.h"
#include "abi/volume_maps.h"
#include "kernel.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_control);
} nt_control SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* set from --max-inodes */
	__type(key, __u64);
	__type(value, struct nt_chunk);
} nt_inodes SEC(".maps");

/*
 * The template of the inner maps, which the agent sizes. Linux 6.1 wants BTF types on both the
 * template and the inner maps, or on neither.
 */
struct extension {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct nt_chunk);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, NT_EXTENSIONS);
	__uint(key_size, sizeof(__u32));
	__array(values, struct extension);
} nt_extensions SEC(".maps");

/* Preallocated, as it is needed when memory has run out. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, NT_OVERFLOWS);
	__type(key, __u32);
	__type(value, struct nt_overflow);
} nt_overflow SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, NT_UNPLACED);
	__type(key, __u32);
	__type(value, __u64);
} nt_unplaced SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, NT_OWNERS);
	__type(key, __u32);
	__type(value, struct nt_owner);
} nt_owners SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_CGROUPS);
	__type(key, __u64);
	__type(value, struct nt_cgroup);
} nt_cgroups SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_cpu);
} nt_cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_within);
} nt_within SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_SHARES);
	__type(key, struct nt_share_key);
	__type(value, __u32);
} nt_shares SEC(".maps");

struct size_part {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, union nt_size_chunk);
};

struct size_part nt_sizes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, NT_EXTENSIONS);
	__uint(key_size, sizeof(__u32));
	__array(values, struct size_part);
} nt_size_parts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, NT_OWNERS);
	__type(key, __u32);
	__type(value, struct nt_owner_bytes);
} nt_bytes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_SAMPLES);
	__type(key, __u64);
	__type(value, struct nt_sample);
} nt_samples SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_SAMPLED);
	__type(key, __u64);
	__type(value, __u64);
} nt_sampled SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} nt_shuffle SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_size_control);
} nt_size_control SEC(".maps");

static __always_inline struct nt_control *control_get(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&nt_control, &zero);
}

static __always_inline struct nt_size_control *size_control_get(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&nt_size_control, &zero);
}

static __always_inline struct nt_within *within_get(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&nt_within, &zero);
}

static __always_inline struct nt_owner_bytes *owner_bytes_get(__u32 slot)
{
	return bpf_map_lookup_elem(&nt_bytes, &slot);
}

static __always_inline struct nt_owner *owner_get(__u32 slot)
{
	return bpf_map_lookup_elem(&nt_owners, &slot);
}

static __always_inline struct nt_cgroup *cgroup_get(__u64 id)
{
	return bpf_map_lookup_elem(&nt_cgroups, &id);
}

#define COUNT(field, amount)                                                                       \
	do {                                                                                       \
		struct nt_control *control_ = control_get();                                       \
		if (control_)                                                                      \
			__sync_fetch_and_add(&control_->field, amount);                            \
	} while (0)

/* The top `bits` bits of a Fibonacci hash: ids and inode numbers come in regular strides. */
static __always_inline __u32 spread(__u64 value, int bits)
{
	return (__u32)((value * 0x9e3779b97f4a7c15ULL) >> (64 - bits));
}
