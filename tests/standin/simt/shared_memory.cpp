#include "tests/standin/simt/shared_memory.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <new>
#include <string>

#include "tests/standin/standin.h"

namespace simt {
namespace {

// The most that any kernel asks for.
constexpr std::align_val_t dynamic_alignment{1024};

using Variables = std::vector<std::span<char>>;

// Calls visit(name, type, bytes) for each symbol of this module, the local ones too.
template <typename Visit>
void for_each_symbol(Visit visit) {
    Dl_info module{};
    dladdr(&running_dynamic_shared, &module);
    std::vector<char> file(std::filesystem::file_size(module.dli_fname));
    std::ifstream(module.dli_fname).read(file.data(), std::ssize(file));

    const auto *header = reinterpret_cast<const Elf64_Ehdr *>(file.data());
    const std::span sections(reinterpret_cast<const Elf64_Shdr *>(&file[header->e_shoff]),
                             header->e_shnum);
    const auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    standin_require(table != sections.end(), "the module has been stripped of its symbols");
    const char *names = &file[sections[table->sh_link].sh_offset];
    const std::span symbols(reinterpret_cast<const Elf64_Sym *>(&file[table->sh_offset]),
                            table->sh_size / sizeof(Elf64_Sym));
    for (const Elf64_Sym &symbol : symbols) {
        char *address = static_cast<char *>(module.dli_fbase) + symbol.st_value;
        visit(std::string_view(names + symbol.st_name), ELF64_ST_TYPE(symbol.st_info),
              std::span(address, symbol.st_size));
    }
}

// The static variables of a function with the symbol _Z<name> have symbols that start _ZZ<name>E.
std::map<const void *, Variables> find_statics() {
    std::multimap<std::string, std::span<char>> variables;
    std::multimap<std::string, const void *> functions;
    for_each_symbol([&](std::string_view name, int type, std::span<char> bytes) {
        if (type == STT_OBJECT && name.starts_with("_ZZ")) {
            variables.emplace(name.substr(3), bytes);
        } else if (type == STT_FUNC && name.starts_with("_Z")) {
            functions.emplace(std::string(name.substr(2)) + "E", bytes.data());
        }
    });
    std::map<const void *, Variables> statics;
    for (const auto &[prefix, function] : functions) {
        for (auto variable = variables.lower_bound(prefix);
             variable != variables.end() && variable->first.starts_with(prefix); ++variable) {
            statics[function].push_back(variable->second);
        }
    }
    return statics;
}

const Variables &statics_of(const void *kernel) {
    static const std::map<const void *, Variables> statics = find_statics();
    static const Variables none;
    const auto found = statics.find(kernel);
    return found == statics.end() ? none : found->second;
}

void poison(std::span<char> bytes) {
    std::memset(bytes.data(), STANDIN_POISON, bytes.size());
}

} // namespace

size_t static_shared_bytes(const void *kernel) {
    size_t bytes = 0;
    for (const std::span<char> variable : statics_of(kernel)) {
        bytes += variable.size();
    }
    return bytes;
}

SharedMemory::SharedMemory(const void *kernel, size_t dynamic_bytes)
    : statics_(statics_of(kernel)),
      dynamic_(static_cast<char *>(operator new(dynamic_bytes, dynamic_alignment)), dynamic_bytes) {
}

SharedMemory::~SharedMemory() {
    operator delete(dynamic_.data(), dynamic_alignment);
}

void SharedMemory::bring_in() {
    running_dynamic_shared = dynamic_;
    if (!is_in_use_) {
        std::ranges::for_each(statics_, poison);
        poison(dynamic_);
        is_in_use_ = true;
        return;
    }
    const char *saved = saved_statics_.data();
    for (const std::span<char> variable : statics_) {
        std::copy_n(saved, variable.size(), variable.begin());
        saved += variable.size();
    }
}

void SharedMemory::put_aside() {
    saved_statics_.clear();
    for (const std::span<char> variable : statics_) {
        saved_statics_.insert(saved_statics_.end(), variable.begin(), variable.end());
    }
}

void SharedMemory::discard() {
    is_in_use_ = false;
}

} // namespace simt
