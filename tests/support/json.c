#include "tests/support/json.h"

#include "tests/support/expect.h"
#include "tests/support/scope.h"

static void free_document(void *document) {
    json_decref(document);
}

json_t *parsed(const char *text) {
    json_error_t error;
    json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!document)
        fail_at("the JSON", "is malformed at byte %d: %s", error.position, error.text);
    scope_defer(SCOPE_FREE, free_document, document);
    return document;
}

const char *text_in(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

double number_in(const json_t *object, const char *name) {
    const json_t *member = json_object_get(object, name);
    if (!json_is_number(member))
        fail_at(name, "is no number in the JSON");
    return json_number_value(member);
}
