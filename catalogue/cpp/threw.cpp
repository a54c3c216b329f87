#include <cxxabi.h>

#include <cstring>
#include <iostream>
#include <stdexcept>
#include <string>

#include "../c/harness.h"

namespace tollbox {

template <class Kind> static void name_if_it_is(const char *name) {
    try {
        throw;
    } catch (const Kind &) {
        tollbox_raw(",");
        tollbox_string(name, std::strlen(name));
    } catch (...) {
    }
}

static std::string message() {
    try {
        throw;
    } catch (const std::exception &error) {
        return error.what();
    } catch (const std::string &text) {
        return text;
    } catch (const char *text) {
        return text;
    } catch (...) {
        return "";
    }
}

void threw() {
    const char *name = abi::__cxa_demangle(abi::__cxa_current_exception_type()->name(), nullptr, nullptr, nullptr);
    tollbox_raw("{\"threw\":{\"types\":[");
    tollbox_string(name, name ? std::strlen(name) : 0);
    name_if_it_is<std::invalid_argument>("invalid_argument");
    name_if_it_is<std::out_of_range>("out_of_range");
    name_if_it_is<std::logic_error>("logic_error");
    name_if_it_is<std::runtime_error>("runtime_error");
    name_if_it_is<std::exception>("exception");
    std::string text = message();
    tollbox_raw("],\"message\":");
    tollbox_string(text.data(), text.size());
    tollbox_raw("}}");
    tollbox_end_line();
}

bool next_case() {
    std::cout.flush();
    return tollbox_next_case();
}

} // namespace tollbox
