// Reads NumPy's .npz files, in which users give inputs for verification and calibration.
#pragma once

#include <map>
#include <string>

#include "cc/io/files.h"
#include "cc/tensor/tensor.h"

namespace graph_transforms {

// The arrays in a file from numpy.savez or numpy.savez_compressed. One that holds neither numbers nor strings, as
// labels that are Python objects do, has the type DT_INVALID.
std::map<std::string, Tensor> ReadNpz(const Path& path);
// The same for a file of any size: arrays of numbers stay in it, and are read as they are used.
std::map<std::string, Tensor> OpenNpz(const Path& path);
std::map<std::string, Tensor> ParseNpz(std::string_view bytes);

}  // namespace graph_transforms
