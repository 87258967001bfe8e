#include "rows.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>
#include <arrow/util/string.h>
#include <parquet/arrow/reader.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

namespace xmutest {
namespace {

using Json = nlohmann::ordered_json;

void check_status(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T unwrap_result(arrow::Result<T> result) {
  check_status(result.status());
  return std::move(result).ValueUnsafe();
}

/// Formats 16 bytes as in RFC 9562.
std::string format_uuid(std::string_view bytes) {
  std::string text = arrow::internal::AsciiToLower(arrow::HexEncode(bytes));
  for (const size_t offset : {20U, 16U, 12U, 8U}) text.insert(offset, "-");
  return text;
}

/// Formats a time or a timestamp as pandas does, without a fraction of a second that is zero.
std::string format_time(const arrow::Scalar& scalar) {
  std::string text = scalar.ToString();
  const size_t decimal_point_offset = text.find('.');
  if (decimal_point_offset == std::string::npos) return text;
  const size_t fraction_end = text.find_first_not_of("0123456789", decimal_point_offset + 1);
  if (text.find_first_not_of('0', decimal_point_offset + 1) == fraction_end)
    text.erase(decimal_point_offset, fraction_end - decimal_point_offset);
  return text;
}

Json to_json(const arrow::Scalar& scalar) {
  const arrow::Type::type type = scalar.type->id();
  if (!scalar.is_valid) return nullptr;
  if (const auto* binary_scalar = dynamic_cast<const arrow::BaseBinaryScalar*>(&scalar)) return binary_scalar->view();
  if (const auto* dictionary_scalar = dynamic_cast<const arrow::DictionaryScalar*>(&scalar)) {
    return to_json(*unwrap_result(dictionary_scalar->GetEncodedValue()));
  }
  if (const auto* extension_scalar = dynamic_cast<const arrow::ExtensionScalar*>(&scalar)) {
    Json storage_json = to_json(*extension_scalar->value);
    const bool is_uuid = dynamic_cast<const arrow::ExtensionType&>(*scalar.type).extension_name() == "arrow.uuid";
    return is_uuid && storage_json.is_string() ? Json(format_uuid(storage_json.get<std::string>())) : storage_json;
  }
  if (const auto* list_scalar = dynamic_cast<const arrow::BaseListScalar*>(&scalar)) {
    Json values = Json::array();
    for (int64_t i = 0; i < list_scalar->value->length(); ++i)
      values.push_back(to_json(*unwrap_result(list_scalar->value->GetScalar(i))));
    return values;
  }
  if (const auto* struct_scalar = dynamic_cast<const arrow::StructScalar*>(&scalar)) {
    Json values = Json::object();
    for (int i = 0; const auto& field : struct_scalar->value) values[scalar.type->field(i++)->name()] = to_json(*field);
    return values;
  }
  if (type == arrow::Type::TIMESTAMP || arrow::is_time(type)) return format_time(scalar);
  if (!arrow::is_numeric(type) && type != arrow::Type::BOOL) return scalar.ToString();
  const Json number = Json::parse(scalar.ToString(), nullptr, /*allow_exceptions=*/false);
  return number.is_discarded() ? Json() : number;  // pandas represents missing values as NaN.
}

class ArrowRowReader final : public ParquetRowReader {
 public:
  explicit ArrowRowReader(std::shared_ptr<arrow::io::RandomAccessFile> file) {
    parquet::ReaderProperties reader_properties;
    reader_properties.enable_buffered_stream();
    reader_properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
    arrow_properties.set_batch_size(256);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_arrow_extensions_enabled(true);
    parquet::arrow::FileReaderBuilder builder;
    check_status(builder.Open(std::move(file), reader_properties));
    file_reader_ = unwrap_result(builder.properties(arrow_properties)->Build());
    batch_reader_ = unwrap_result(file_reader_->GetRecordBatchReader());
  }

  [[nodiscard]] std::vector<std::string> get_column_names() const override {
    return batch_reader_->schema()->field_names();
  }

  [[nodiscard]] std::string get_metadata(const std::string& key) const override {
    std::shared_ptr<arrow::Schema> schema;
    check_status(file_reader_->GetSchema(&schema));
    return schema->metadata() ? schema->metadata()->Get(key).ValueOr("") : "";
  }

  bool next(std::vector<std::string>& cells, std::vector<bool>& is_nested) override {
    for (; !batch_ || row_index_ == batch_->num_rows(); row_index_ = 0) {
      batch_ = unwrap_result(batch_reader_->Next());
      if (!batch_) return false;
      check_status(batch_->ValidateFull());
    }
    cells.clear();
    is_nested.clear();
    for (const auto& column : batch_->columns()) {
      Json value = to_json(*unwrap_result(column->GetScalar(row_index_)));
      if (value.is_null()) value = "";
      is_nested.push_back(value.is_structured());
      cells.push_back(value.is_string() ? std::move(value.get_ref<std::string&>())
                                        : value.dump(-1, ' ', false, Json::error_handler_t::replace));
    }
    ++row_index_;
    return true;
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> file_reader_;
  std::unique_ptr<arrow::RecordBatchReader> batch_reader_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t row_index_ = 0;
};

}  // namespace

ParquetRowReader* xmutest_open_parquet(int file_descriptor, const char* bytes, size_t size) {
  if (size == 0) return new ArrowRowReader(unwrap_result(arrow::io::ReadableFile::Open(dup(file_descriptor))));
  return new ArrowRowReader(
      std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(std::string_view(bytes, size))));
}

}  // namespace xmutest
