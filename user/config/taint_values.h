/* The parsers of the taint flags. */
#pragma once

#include "config/option_values.h"

option_parser parse_taint_rules;  /* struct taint_rules: "cpu.usage>80%,..."; empty for none */
option_parser parse_taint_margin; /* double */
option_parser parse_taint_prefix; /* const char * */
option_parser parse_taint_cap;	  /* struct taint_cap */
option_parser parse_label_key;	  /* const char * */
