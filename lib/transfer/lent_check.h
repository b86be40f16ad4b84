/* CLPOOL_DEBUG_LENT: a source's digest is taken at submission, and again when its upload has ended. */
#ifndef LIB_TRANSFER_LENT_CHECK_H
#define LIB_TRANSFER_LENT_CHECK_H

#include "lib/schedule/plan.h"

/* Does nothing if earlier work has yet to write the source. */
void lent_check_attach(struct plan *plan, struct step *upload);

#endif
