#include "lib/program/include_scan.h"

#include "lib/base/basics.h"

#include <string.h>

static const char blanks[] = " \t\f\v";
static const char white_space[] = " \t\f\v\r\n";

static bool skip_text(const char **cursor, const char *text) {
    size_t length = strlen(text);
    if (**cursor != *text || strncmp(*cursor, text, length) != 0)
        return false;
    *cursor += length;
    return true;
}

/* ---- Source text ---- */

/* Trigraphs are spelt with an escape, lest our own compiler replace them. */
static bool skip_splice(const char **cursor) {
    const char *at = *cursor;
    if (!skip_text(&at, "\\") && !skip_text(&at, "?\?/"))
        return false;
    at += strspn(at, blanks);
    if (!skip_text(&at, "\r\n") && !skip_text(&at, "\n") && !skip_text(&at, "\r"))
        return false;
    *cursor = at;
    return true;
}

void include_splice_lines(char *text) {
    for (const char *from = text; *from;)
        if (!skip_splice(&from))
            *text++ = *from++;
    *text = '\0';
}

static bool skip_comment(const char **cursor) {
    if (skip_text(cursor, "//")) {
        *cursor += strcspn(*cursor, "\r\n");
        return true;
    }
    if (!skip_text(cursor, "/*"))
        return false;
    while (**cursor && !skip_text(cursor, "*/"))
        ++*cursor;
    return true;
}

static void skip_blanks_and_comments(const char **cursor) {
    do
        *cursor += strspn(*cursor, blanks);
    while (skip_comment(cursor));
}

/* A literal that is never closed, such as an apostrophe in an #error, ends with its line. */
static bool skip_literal(const char **cursor) {
    char quote = **cursor;
    if (quote != '"' && quote != '\'')
        return false;
    const char *at = *cursor + 1;
    while (*at && *at != quote && *at != '\n' && *at != '\r')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    *cursor = at + (*at == quote);
    return true;
}

static size_t word_length(const char *text) {
    size_t length = 0;
    for (char c = *text;
         c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');)
        c = text[++length];
    return length;
}

static bool skip_word(const char **cursor, const char *word) {
    return **cursor == *word && word_length(*cursor) == strlen(word) && skip_text(cursor, word);
}

static enum include_kind read_file_name(const char **cursor, char name[PATH_MAX]) {
    skip_blanks_and_comments(cursor);
    const char *ends = **cursor == '<' ? ">\r\n" : "\"\r\n";
    if (!skip_text(cursor, "<") && !skip_text(cursor, "\""))
        return INCLUDE_UNKNOWABLE;
    size_t length = strcspn(*cursor, ends);
    /* Some compilers take a backslash for a folder separator. */
    if ((*cursor)[length] != ends[0] || length >= PATH_MAX || memchr(*cursor, '\\', length))
        return INCLUDE_UNKNOWABLE;
    memcpy(name, *cursor, length);
    name[length] = '\0';
    *cursor += length + 1;
    return INCLUDE_FILE;
}

static bool skip_include_directive(const char **cursor) {
    const char *at = *cursor;
    if (!skip_text(&at, "#") && !skip_text(&at, "%:") && !skip_text(&at, "?\?="))
        return false;
    skip_blanks_and_comments(&at);
    if (!skip_word(&at, "include") && !skip_word(&at, "include_next") && !skip_word(&at, "import") &&
        !skip_word(&at, "embed"))
        return false;
    *cursor = at;
    return true;
}

/* With no parenthesis, the source only asks whether the operator exists. */
static bool skip_include_test(const char **cursor) {
    const char *at = *cursor;
    if (!skip_word(&at, "__has_include") && !skip_word(&at, "__has_include_next"))
        return false;
    skip_blanks_and_comments(&at);
    if (!skip_text(&at, "("))
        return false;
    *cursor = at;
    return true;
}

static bool skip_clock_macro(const char **cursor) {
    return skip_word(cursor, "__DATE__") || skip_word(cursor, "__TIME__") ||
           skip_word(cursor, "__TIMESTAMP__");
}

enum include_kind include_scan_source(const char **cursor, char name[PATH_MAX]) {
    while (**cursor) {
        if (skip_comment(cursor) || skip_literal(cursor))
            continue;
        if (skip_include_directive(cursor) || skip_include_test(cursor))
            return read_file_name(cursor, name);
        if (skip_clock_macro(cursor))
            return INCLUDE_UNKNOWABLE;
        size_t length = word_length(*cursor);
        *cursor += length ? length : 1;
    }
    return INCLUDE_END;
}

/* ---- Compiler options ---- */

/* The first match counts. The path follows at once, or is the next word. */
static const struct path_option {
    const char *prefix;
    enum include_kind kind;
} path_options[] = {
    {"-I", INCLUDE_FOLDER},
    {"-isystem", INCLUDE_FOLDER},
    {"-iquote", INCLUDE_FOLDER},
    {"-idirafter", INCLUDE_FOLDER},
    {"--include-directory", INCLUDE_FOLDER},
    {"--include-path", INCLUDE_FOLDER},
    {"-include-", INCLUDE_UNKNOWABLE},
    {"--include-", INCLUDE_UNKNOWABLE},
    {"-include", INCLUDE_FILE},
    {"--include", INCLUDE_FILE},
    {"--pre-include", INCLUDE_FILE},
    {"-imacros", INCLUDE_FILE},
    {"-i", INCLUDE_UNKNOWABLE}, /* These are -iprefix, -isysroot and the like. */
    {"@", INCLUDE_UNKNOWABLE},  /* This names a file with more options. */
};

/* Splits as a shell does. False if a quote is left open or the word does not fit. */
static bool read_option_word(const char **cursor, char word[PATH_MAX]) {
    const char *at = *cursor + strspn(*cursor, white_space);
    size_t length = 0;
    char quote = '\0';
    for (; *at && (quote || !strchr(white_space, *at)) && length < PATH_MAX - 1; at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else if (*at == '\\' && quote != '\'' && at[1] && strchr(quote ? "\"\\" : "\"\\' ", at[1]))
            word[length++] = *++at;
        else
            word[length++] = *at;
    }
    word[length] = '\0';
    *cursor = at;
    return !quote && length < PATH_MAX - 1;
}

static enum include_kind read_option_path(const struct path_option *option, const char **cursor,
                                          char word[PATH_MAX]) {
    const char *path = word + strlen(option->prefix);
    if (!*path)
        return read_option_word(cursor, word) ? option->kind : INCLUDE_UNKNOWABLE;
    path += *path == '=';
    memmove(word, path, strlen(path) + 1);
    return option->kind;
}

/* Whether a definition such as -DBUILT=__TIME__ reaches outside. */
static bool option_reaches_outside(const char *word) {
    char unused[PATH_MAX];
    return include_scan_source(&word, unused) != INCLUDE_END;
}

enum include_kind include_scan_options(const char **cursor, char name[PATH_MAX]) {
    while (**cursor) {
        if (!read_option_word(cursor, name))
            return INCLUDE_UNKNOWABLE;
        for (const struct path_option *option = path_options; option < path_options + COUNT_OF(path_options);
             option++)
            if (strncmp(name, option->prefix, strlen(option->prefix)) == 0)
                return read_option_path(option, cursor, name);
        if (option_reaches_outside(name))
            return INCLUDE_UNKNOWABLE;
    }
    return INCLUDE_END;
}
