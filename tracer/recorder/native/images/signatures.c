#include "images/signatures.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"

enum { MAX_PARAMETERS = 4096, MAX_PLAIN_ALIGNMENT = 16 };
enum { SIZED_ATTRIBUTE = 4, KPARAM_INFO = 0x17, KPARAM_INFO_V2 = 0x45 };
static const char ATTRIBUTES_PREFIX[] = ".nv.info.";

typedef struct __attribute__((packed)) {
    uint8_t format, attribute;
    uint16_t size;
} Attribute;

typedef struct __attribute__((packed)) {
    uint32_t unused;
    uint16_t ordinal, offset;
    uint32_t flags;
} ParameterAttribute;

static void add(Signature **list, const char *name, size_t length, const Parameter *parameters, uint32_t count) {
    Signature *signature = malloc(sizeof *signature + count * sizeof *parameters);
    if (!signature) return;
    *signature = (Signature){*list, hash_of(name, length), count};
    memcpy(signature->parameters, parameters, count * sizeof *parameters);
    *list = signature;
}

/* The count, or -1. The attributes come last parameter first. */
static int parameters_among(Bytes attributes, Parameter *parameters) {
    int count = 0, found = 0;
    for (size_t at = 0; at + sizeof(Attribute) <= attributes.size;) {
        const Attribute *head = (const Attribute *)(attributes.start + at);
        at += sizeof *head + (head->format == SIZED_ATTRIBUTE ? head->size : 0);
        if (head->attribute != KPARAM_INFO && head->attribute != KPARAM_INFO_V2) continue;
        const ParameterAttribute *info = (const ParameterAttribute *)(head + 1);
        if (head->format != SIZED_ATTRIBUTE || head->size < sizeof *info || at > attributes.size || info->ordinal >= MAX_PARAMETERS)
            return -1;
        parameters[info->ordinal] = (Parameter){info->offset, head->attribute == KPARAM_INFO ? info->flags >> 18 : info->flags & 0xFFFF};
        count = (int)larger((size_t)count, info->ordinal + 1u);
        found++;
    }
    return found == count ? count : -1;
}

static void add_from_cubin(Signature **list, Bytes cubin, Parameter *parameters) {
    const char *name;
    size_t length;
    Bytes attributes;
    for (size_t index = 0; (name = cubin_next_section(cubin, ATTRIBUTES_PREFIX, &index, &length, &attributes));) {
        int count = parameters_among(attributes, parameters);
        if (count >= 0) add(list, name, length, parameters, (uint32_t)count);
    }
}

typedef struct {
    const char *start, *end, *limit;
} Token;

static bool is_in_a_word(char letter) { return isalnum((unsigned char)letter) || letter == '_' || letter == '$' || letter == '%'; }
static bool is(const Token *token, const char *text) {
    return (size_t)(token->end - token->start) == strlen(text) && !memcmp(token->start, text, strlen(text));
}

static const char *past(const char *at, const char *limit, const char *closing) {
    const char *found = memmem(at, (size_t)(limit - at), closing, strlen(closing));
    return found ? found + strlen(closing) : limit;
}

/* To the next word, directive, string or sign, over any comments. False at the end. */
static bool advance(Token *token) {
    const char *at = token->end, *limit = token->limit;
    for (;;) {
        while (at < limit && isspace((unsigned char)*at)) at++;
        if (limit - at < 2 || at[0] != '/' || (at[1] != '/' && at[1] != '*')) break;
        at = past(at + 2, limit, at[1] == '/' ? "\n" : "*/");
    }
    if ((token->start = token->end = at) == limit) return false;
    token->end = *at == '"' ? past(at + 1, limit, "\"") : at + 1;
    while ((*at == '.' || is_in_a_word(*at)) && token->end < limit && is_in_a_word(*token->end)) token->end++;
    return true;
}

/* The decimal number that ends the token, or 0. */
static uint32_t number_from(const Token *token, size_t skipped) {
    uint32_t number = 0;
    for (const char *digit = token->start + skipped; digit < token->end; digit++) {
        if (!isdigit((unsigned char)*digit) || number > UINT16_MAX) return 0;
        number = number * 10 + (uint32_t)(*digit - '0');
    }
    return number;
}

/* As in `.param .align 8 .b8 name[16]`, up to the comma or bracket. An alignment after the type is a pointer's target's. */
static bool read_parameter(Token *token, uint32_t start, Parameter *parameter) {
    uint32_t alignment = 0, size = 0, elements = 1;
    while (advance(token) && !is(token, ",") && !is(token, ")")) {
        if (is(token, "[") && advance(token)) elements = number_from(token, 0);
        else if (!size && is(token, ".align") && advance(token)) alignment = number_from(token, 0);
        else if (!size && *token->start == '.') size = number_from(token, strlen(".b")) / 8;
    }
    /* Past the plain alignment, an offset depends on where the GPU keeps its arguments. */
    if (!size || !elements || alignment > MAX_PLAIN_ALIGNMENT) return false;
    *parameter = (Parameter){(uint32_t)round_up(start, alignment ?: size), size * elements};
    return true;
}

static void add_from_ptx(Signature **list, Bytes ptx, Parameter *parameters) {
    Token token = {.end = (const char *)ptx.start, .limit = (const char *)ptx.start + ptx.size};
    while (advance(&token)) {
        if (!is(&token, ".entry") || !advance(&token)) continue;
        Token name = token;
        if (!advance(&token) || !is(&token, "(")) continue;
        uint32_t count = 0, end = 0;
        bool is_read = true;
        while (is_read && !is(&token, ")") && advance(&token) && is(&token, ".param")) {
            is_read = count < MAX_PARAMETERS && read_parameter(&token, end, &parameters[count]);
            if (is_read) end = parameters[count].offset + parameters[count].size, count++;
        }
        if (is_read && is(&token, ")")) add(list, name.start, (size_t)(name.end - name.start), parameters, count);
    }
}

Signature *signatures_in(Bytes code) {
    Signature *list = NULL;
    Parameter *parameters = code.start ? calloc(MAX_PARAMETERS, sizeof *parameters) : NULL;
    if (!parameters) return NULL;
    if (code.size < SELFMAG || memcmp(code.start, ELFMAG, SELFMAG)) add_from_ptx(&list, code, parameters);
    else if (cubin_size(code.start, code.size)) add_from_cubin(&list, code, parameters);
    free(parameters);
    return list;
}

void signatures_free(Signature *list) {
    while (list) free(EXCHANGE(list, list->next));
}
