/* Images before pods: what unused images mean for a gauge's verdict. */
#pragma once

#include "policy/ranking.h"

/* How long it may take to find out that images cannot be removed after all. */
#define IMAGES_PATIENCE_MS 300000

/* Adds what is known of images, and `reclaim`, to a verdict that has its rows. */
void images_assess(const struct policy_context *context, struct gauge_verdict *verdict);

/* Judges by another figure for them. */
void images_take_as_unused(struct gauge_verdict *verdict, uint64_t amount);

/* Whether unused images would bring what is free to the threshold, and are no less than this climb.
 */
bool images_excuse(const struct gauge_verdict *verdict, uint64_t gain);

/* A group's blame; but 0 for the images themselves, and for what no holder is known to own. */
uint64_t images_rival_gain(const struct group *group);

/*
 * A kubelet lets images fill the disk to 85% before it cleans up, so a healthy node is under our
 * threshold for days. Nothing but a threshold makes it remove images for their inodes.
 */
bool images_make_routine(const struct gauge_verdict *verdict);
