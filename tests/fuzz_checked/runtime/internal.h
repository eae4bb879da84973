/* What the files of the runtime offer each other. */
#pragma once
#include "runtime.h"

void require(int condition, const char *what);
void prepare_digests(void);
void digest_round(void);
void print_digests(void);
void place_gaps(void);
void begin_company(void);
void end_company(void);
void dismiss_company(void);
