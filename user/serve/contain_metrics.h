/* The writers of containment's metrics. A holder that it does not concern has no series. */
#pragma once

#include "serve/metrics.h"

void metric_contained(struct metric_family *family, const struct metric_subject *subject);
void metric_refused(struct metric_family *family, const struct metric_subject *subject);
void metric_refusal_time(struct metric_family *family, const struct metric_subject *subject);
void metric_contain_available(struct metric_family *family, const struct metric_subject *node);
