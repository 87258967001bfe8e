# Writes OUTPUT, the definition of get_embedded_resources(), from FILES, which are relative to the working directory.
set(entries "")
foreach(path IN LISTS FILES)
  file(READ "${path}" hex HEX)
  file(SIZE "${path}" size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${path}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"xmutest/util/resources.h\"

const std::map<std::string_view, std::string_view>& xmutest::get_embedded_resources() {
  static const std::map<std::string_view, std::string_view> files{
${entries}  };
  return files;
}
")
