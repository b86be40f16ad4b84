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

static bool skip_splice(const char **cursor) {
    const char *at = *cursor;
    if (!skip_text(&at, "\\"))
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

static bool skip_directive(const char **cursor, const char *word) {
    const char *at = *cursor;
    if (!skip_text(&at, "#"))
        return false;
    skip_blanks_and_comments(&at);
    if (!skip_word(&at, word))
        return false;
    *cursor = at;
    return true;
}

/* The first two begin trigraphs and digraphs, either of which could spell a directive. */
static bool skip_unknowable(const char **cursor) {
    static const char *const words[] = {"__DATE__",      "__TIME__",           "__TIMESTAMP__",
                                        "__has_include", "__has_include_next", "include_next"};
    bool found = skip_text(cursor, "??") || skip_text(cursor, "%:") || skip_directive(cursor, "import") ||
                 skip_directive(cursor, "embed");
    for (size_t i = 0; i < COUNT_OF(words) && !found; i++)
        found = skip_word(cursor, words[i]);
    return found;
}

enum include_kind include_scan_source(const char **cursor, char name[PATH_MAX]) {
    while (**cursor) {
        if (skip_comment(cursor) || skip_literal(cursor))
            continue;
        if (skip_directive(cursor, "include"))
            return read_file_name(cursor, name);
        if (skip_unknowable(cursor))
            return INCLUDE_UNKNOWABLE;
        size_t length = word_length(*cursor);
        *cursor += length ? length : 1;
    }
    return INCLUDE_NONE;
}

/* ---- Compiler options ---- */

/* Splits as a shell does, except that an apostrophe within a name is only that. False if a quote is left open
 * or the word does not fit. */
static bool read_option_word(const char **cursor, char word[PATH_MAX]) {
    const char *at = *cursor + strspn(*cursor, white_space);
    size_t length = 0;
    char quote = '\0';
    for (; *at && (quote || !strchr(white_space, *at)) && length < PATH_MAX - 1; at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '"' || (*at == '\'' && length == 0)))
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

enum include_kind include_scan_option(const char **cursor, char path[PATH_MAX]) {
    /* These name files or folders in ways that only some compilers know, as -include and -isystem do. */
    static const char *const rare[] = {"-i", "--include", "--pre-include", "@"};
    *cursor += strspn(*cursor, white_space);
    bool is_folder = skip_text(cursor, "-I");
    if (!read_option_word(cursor, path))
        return INCLUDE_UNKNOWABLE;
    if (is_folder)
        return INCLUDE_FOLDER;
    const char *word = path;
    if (skip_text(&word, "-I")) { /* The whole option was in quotes. */
        memmove(path, word, strlen(word) + 1);
        return INCLUDE_FOLDER;
    }
    for (size_t i = 0; i < COUNT_OF(rare); i++)
        if (skip_text(&word, rare[i]))
            return INCLUDE_UNKNOWABLE;
    /* A definition such as -DBUILT=__TIME__ reaches outside too. */
    char unused[PATH_MAX];
    return include_scan_source(&word, unused) == INCLUDE_NONE ? INCLUDE_NONE : INCLUDE_UNKNOWABLE;
}
