/* The program as kubectl-nodetally, which `kubectl nodetally` runs. */
#pragma once

#include "config/options.h"

bool kubectl_is_caller(const char *program);

/*
 * Turns the arguments after the program's name into ours: the command comes first, -n is always
 * --namespace, and a command that asks agents gets --cluster unless it is told whom to ask.
 */
struct strings kubectl_arguments(struct arena *arena, int argc, char **argv);

/* A bare name for explain is in the context's namespace. */
void kubectl_qualify(enum command_bit command, struct options *options);

/* Whether a target of explain is such a name, and not "images" or a UID. */
bool kubectl_lacks_namespace(const char *target);
