/* Reading the library's JSON with a strict parser. */
#ifndef TESTS_SUPPORT_JSON_H
#define TESTS_SUPPORT_JSON_H

#include <jansson.h>

/* Text that breaks careless JSON writers, and a label that is no UTF-8. */
#define AWKWARD_LABEL "\"quoted\" back\\slash\n\ttab \x01 %s </script> größe 核 \xF0\x9F\x98\x80"
#define LATIN_1_LABEL "gr\xF6\xDF\x65 \xC3"

/* The document lives until the test ends. */
json_t *parsed(const char *text);

/* An object's member; the empty string if there is none. */
const char *text_in(const json_t *object, const char *name);

/* An object's member, which must be a number. */
double number_in(const json_t *object, const char *name);

#endif
