/* What protoc-c makes of cri.proto. Included here, it is in every kind of build of user/. */
#include <cri.pb-c.c> // NOLINT(bugprone-suspicious-include)
