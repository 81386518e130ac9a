// Helpers for code that handles a tensor's raw elements, whatever their DataType.
#pragma once

#include <cstdint>
#include <cstring>

#include "Eigen/Core"
#include "tensorflow/core/framework/types.pb.h"

namespace graph_transforms {

// Load and Store use memcpy because elements in a mapped file may not be aligned.
template <typename T>
T Load(const char* elements, size_t index) {
  T value;
  std::memcpy(static_cast<void*>(&value), elements + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Store(char* elements, size_t index, T value) {
  std::memcpy(elements + index * sizeof(T), &value, sizeof(T));
}

// Calls visit(T()) if `dtype` is a float type.
template <typename Visit>
void WithFloatType(tensorflow::DataType dtype, Visit visit) {
  if (dtype == tensorflow::DT_FLOAT) visit(float());
  if (dtype == tensorflow::DT_DOUBLE) visit(double());
  if (dtype == tensorflow::DT_HALF) visit(Eigen::half());
  if (dtype == tensorflow::DT_BFLOAT16) visit(Eigen::bfloat16());
}

// Calls visit(T()) if `dtype` is an integer type, plain or quantized, or bool.
template <typename Visit>
void WithIntegerType(tensorflow::DataType dtype, Visit visit) {
  using namespace tensorflow;
  if (dtype == DT_INT8 || dtype == DT_QINT8) visit(int8_t());
  if (dtype == DT_INT16 || dtype == DT_QINT16) visit(int16_t());
  if (dtype == DT_INT32 || dtype == DT_QINT32) visit(int32_t());
  if (dtype == DT_INT64) visit(int64_t());
  if (dtype == DT_UINT8 || dtype == DT_QUINT8 || dtype == DT_BOOL) visit(uint8_t());
  if (dtype == DT_UINT16 || dtype == DT_QUINT16) visit(uint16_t());
  if (dtype == DT_UINT32) visit(uint32_t());
  if (dtype == DT_UINT64) visit(uint64_t());
}

}  // namespace graph_transforms
