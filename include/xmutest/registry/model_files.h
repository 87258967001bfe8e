#pragma once

#include "xmutest/hub/hub.h"

namespace xmutest {

/// As `locate_model(name)`. Before any weights are downloaded, `check_config` can also refuse an implemented
/// architecture that does not suit the caller.
fs::path locate_model(const std::string& name, const ConfigCheck& check_config);

/// Throws a UserError unless `config.json` in `directory` describes an encoder that is implemented.
void check_encoder_config(const fs::path& directory);

}  // namespace xmutest
