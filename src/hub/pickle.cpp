#include "pickle.h"

#include <cstring>
#include <utility>

#include "extent.h"
#include "xmutest/util/error.h"

namespace xmutest {

using Type = PickleValue::Type;

const PickleValue& PickleValue::get_item(size_t index, Type expected_type) const {
  if (index >= items.size() || items[index]->type != expected_type)
    throw CorruptFileError("it is not a plain state dict");
  return *items[index];
}

std::string_view Unpickler::read_bytes(uint64_t byte_count) {
  if (byte_count > bytes_.size() - position_) throw CorruptFileError("its pickle is truncated");
  return bytes_.substr(std::exchange(position_, position_ + byte_count), byte_count);
}

uint64_t Unpickler::read_unsigned(size_t byte_count) {
  uint64_t value = 0;
  std::memcpy(&value, read_bytes(byte_count).data(), std::min(byte_count, sizeof value));
  return value;
}

std::string Unpickler::read_line() {
  std::string line(read_bytes(bytes_.substr(position_).find('\n')));
  read_bytes(1);
  return line;
}

PickleValue& Unpickler::push(Type type) {
  constexpr size_t kMaxValueCount = 2'000'000;
  if (values_.size() > kMaxValueCount) throw CorruptFileError("its pickle has too many values");
  stack_.push_back(&values_.emplace_back());
  stack_.back()->type = type;
  return *stack_.back();
}

PickleValue& Unpickler::top() {
  if (stack_.empty()) throw CorruptFileError("its pickle is malformed");
  return *stack_.back();
}

std::vector<const PickleValue*> Unpickler::pop(size_t item_count) {
  if (item_count > stack_.size()) throw CorruptFileError("its pickle is malformed");
  std::vector<const PickleValue*> items(stack_.end() - static_cast<ptrdiff_t>(item_count), stack_.end());
  stack_.resize(stack_.size() - item_count);
  return items;
}

std::vector<const PickleValue*> Unpickler::pop_to_mark() {
  if (mark_stack_.empty()) throw CorruptFileError("its pickle is malformed");
  const size_t mark_index = mark_stack_.back();
  mark_stack_.pop_back();
  return pop(stack_.size() - mark_index);
}

void Unpickler::push_global(const std::string& module, const std::string& name) {
  const std::string qualified_name = module + "." + name;
  if (qualified_name != "collections.OrderedDict" && qualified_name != "torch._utils._rebuild_tensor_v2" &&
      qualified_name != "torch._utils._rebuild_parameter" && (module != "torch" || !name.ends_with("Storage"))) {
    throw CorruptFileError(
        fmt::format("it references the global {}, and only plain state dicts are read", quote(qualified_name)));
  }
  push(Type::global).text = qualified_name;
}

void Unpickler::push_container(Type type, std::vector<const PickleValue*> items) {
  push(type).items = std::move(items);
}

void Unpickler::push_call() {
  auto call_items = pop(2);
  if (call_items[0]->text == "collections.OrderedDict") {
    push(Type::dictionary);
  } else {
    push_container(Type::call, std::move(call_items));
  }
}

void Unpickler::extend_container(Type type, const std::vector<const PickleValue*>& items) {
  if (top().type != type) throw CorruptFileError("its pickle is malformed");
  top().items.append_range(items);
}

void Unpickler::put_memo(uint64_t key) {
  if (key > values_.size() + 1) throw CorruptFileError("its pickle is malformed");
  if (key >= memo_.size()) memo_.resize(key + 1);
  memo_[key] = &top();
}

void Unpickler::push_memo(uint64_t key) {
  if (key >= memo_.size() || memo_[key] == nullptr) throw CorruptFileError("its pickle is malformed");
  stack_.push_back(memo_[key]);
}

// The opcodes are named as in Python's pickletools.
void Unpickler::execute_opcode(char opcode) {
  // clang-format off
  switch (opcode) {
    case '\x80': read_bytes(1); break;                                                       // PROTO
    case '\x95': read_bytes(8); break;                                                       // FRAME
    case '(': mark_stack_.push_back(stack_.size()); break;                                  // MARK
    case 'N': push(Type::none); break;                                                 // NONE
    case '\x88': push(Type::number).number = 1; break;                                 // NEWTRUE
    case '\x89': push(Type::number); break;                                            // NEWFALSE
    case 'K': push(Type::number).number = static_cast<int64_t>(read_unsigned(1)); break;  // BININT1
    case 'M': push(Type::number).number = static_cast<int64_t>(read_unsigned(2)); break;  // BININT2
    case 'J': push(Type::number).number = static_cast<int32_t>(read_unsigned(4)); break;  // BININT
    case '\x8a': push(Type::number).number = static_cast<int64_t>(read_unsigned(read_unsigned(1))); break;  // LONG1
    case 'U': case '\x8c': push(Type::text).text = read_bytes(read_unsigned(1)); break;      // SHORT_BINSTRING, -UNICODE
    case 'T': case 'X': push(Type::text).text = read_bytes(read_unsigned(4)); break;         // BINSTRING, BINUNICODE
    case '}': push(Type::dictionary); break;                                           // EMPTY_DICT
    case ']': case ')': push(Type::sequence); break;                                   // EMPTY_LIST, EMPTY_TUPLE
    case '\x85': push_container(Type::sequence, pop(1)); break;                        // TUPLE1
    case '\x86': push_container(Type::sequence, pop(2)); break;                        // TUPLE2
    case '\x87': push_container(Type::sequence, pop(3)); break;                        // TUPLE3
    case 't': push_container(Type::sequence, pop_to_mark()); break;                    // TUPLE
    case 'Q': push_container(Type::persistent, pop(1)); break;                         // BINPERSID
    case 'a': extend_container(Type::sequence, pop(1)); break;                                   // APPEND
    case 'e': extend_container(Type::sequence, pop_to_mark()); break;                            // APPENDS
    case 's': extend_container(Type::dictionary, pop(2)); break;                                 // SETITEM
    case 'u': extend_container(Type::dictionary, pop_to_mark()); break;                          // SETITEMS
    case 'q': put_memo(read_unsigned(1)); break;                                       // BINPUT
    case 'r': put_memo(read_unsigned(4)); break;                                       // LONG_BINPUT
    case '\x94': put_memo(memo_.size()); break;                                        // MEMOIZE
    case 'h': push_memo(read_unsigned(1)); break;                                         // BINGET
    case 'j': push_memo(read_unsigned(4)); break;                                         // LONG_BINGET
    case 'R': push_call(); break;                                                      // REDUCE
    case 'b': pop(1); break;                                                           // BUILD: only metadata
    case 'c': { const std::string module = read_line(); push_global(module, read_line()); break; }  // GLOBAL
    case '\x93': { const auto name_parts = pop(2); push_global(name_parts[0]->text, name_parts[1]->text); break; }  // STACK_GLOBAL
    default: throw CorruptFileError("it is not a plain state dict");
  }
  // clang-format on
}

const PickleValue& Unpickler::load() {
  stack_.clear();
  mark_stack_.clear();
  memo_.clear();
  for (char opcode = read_bytes(1)[0]; opcode != '.'; opcode = read_bytes(1)[0]) execute_opcode(opcode);
  return top();
}

}  // namespace xmutest
