// Tensors and attributes, as Python sees them. Neither belongs to a graph, so they may outlive it.
#include "python/native/values.h"

#include <cstring>

#include "absl/strings/strip.h"
#include "cc/edit/checks.h"
#include "python/native/bindings.h"

namespace graph_transforms {
namespace {

using Shape = std::optional<std::vector<std::optional<int64_t>>>;

Dims CheckedDims(const std::vector<int64_t>& dims, size_t count) {
  if (ElementCount(dims) != static_cast<int64_t>(count)) throw Invalid("the value does not have the size of its shape");
  return {dims.begin(), dims.end()};
}

// A copy, as the array may be changed later.
Tensor FromBytes(const std::string& type, const std::vector<int64_t>& dims, const py::buffer& bytes) {
  const py::buffer_info view = bytes.request();
  const DataType dtype = TypeFromPython(type);
  const size_t size = view.size * view.itemsize, element_size = ElementSize(dtype);
  if (!PyBuffer_IsContiguous(view.view(), 'C') || element_size == 0 || size % element_size != 0) {
    throw Invalid("these are not the bytes of a ", type, " array");
  }
  const Page page(size);
  PreferHugePages(page.bytes, size);
  if (size > 0) std::memcpy(page.bytes, view.ptr, size);
  return {dtype, CheckedDims(dims, size / element_size), page.blob};
}

py::object ShapeToPython(const tensorflow::TensorShapeProto& proto) {
  const PartialShape shape = ShapeOf(proto);
  if (!shape) return py::none();
  py::list sizes;
  for (int64_t size : *shape) sizes.append(size < 0 ? py::object(py::none()) : py::int_(size));
  return py::tuple(sizes);
}

void ShapeFromPython(py::handle given, tensorflow::TensorShapeProto& proto) {
  const auto shape = given.cast<Shape>();
  proto.set_unknown_rank(!shape);
  for (const std::optional<int64_t>& size : shape.value_or(Shape::value_type())) {
    if (size < -1 && size) throw Invalid("a size cannot be ", *size);
    proto.add_dim()->set_size(size.value_or(-1));
  }
}

// Text, unless the bytes are not UTF-8.
py::object StringToPython(const std::string& bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), nullptr);
  if (text) return py::reinterpret_steal<py::object>(text);
  PyErr_Clear();
  return py::bytes(bytes);
}

py::object TensorToPython(const tensorflow::TensorProto& proto) {
  const std::optional<Tensor> value = Tensor::Decode(proto, Blob(std::string(proto.tensor_content())));
  return value ? py::cast(InMemory(*value, /*copy=*/false)) : py::none();
}

py::object AttrToPython(const AttrValue& value) {
  if (value.has_s()) return StringToPython(value.s());
  if (value.has_i()) return py::int_(value.i());
  if (value.has_f()) return py::float_(value.f());
  if (value.has_b()) return py::bool_(value.b());
  if (value.has_type()) return py::str(PythonTypeName(value.type()));
  if (value.has_shape()) return ShapeToPython(value.shape());
  if (value.has_tensor()) return TensorToPython(value.tensor());
  if (value.has_func()) return StringToPython(value.func().name());
  if (!value.has_list()) return py::none();
  py::list items;
  const AttrValue::ListValue& list = value.list();
  for (const std::string& text : list.s()) items.append(StringToPython(text));
  for (int64_t number : list.i()) items.append(number);
  for (float number : list.f()) items.append(number);
  for (bool truth : list.b()) items.append(truth);
  for (int dtype : list.type()) items.append(PythonTypeName(static_cast<DataType>(dtype)));
  for (const auto& shape : list.shape()) items.append(ShapeToPython(shape));
  for (const auto& tensor : list.tensor()) items.append(TensorToPython(tensor));
  for (const auto& function : list.func()) items.append(StringToPython(function.name()));
  return std::move(items);
}

// `type` is as in an op's definition. A value that is not a list comes as a list of one.
AttrValue AttrFromPython(std::string_view type, const py::list& items) try {
  const bool is_list = absl::ConsumePrefix(&type, "list(") && absl::ConsumeSuffix(&type, ")");
  AttrValue value;
  AttrValue::ListValue* list = is_list ? value.mutable_list() : nullptr;
  for (const py::handle item : py::tuple(items)) {
    if (type == "string") {
      list ? list->add_s(item.cast<std::string>()) : value.set_s(item.cast<std::string>());
    } else if (type == "int") {
      list ? list->add_i(item.cast<int64_t>()) : value.set_i(item.cast<int64_t>());
    } else if (type == "float") {
      list ? list->add_f(item.cast<float>()) : value.set_f(item.cast<float>());
    } else if (type == "bool") {
      list ? list->add_b(item.cast<bool>()) : value.set_b(item.cast<bool>());
    } else if (type == "type") {
      const DataType dtype = TypeFromPython(item.cast<std::string>());
      list ? list->add_type(dtype) : value.set_type(dtype);
    } else if (type == "shape") {
      ShapeFromPython(item, list ? *list->add_shape() : *value.mutable_shape());
    } else {
      throw Invalid("an attribute that holds a ", type, " cannot be set");
    }
  }
  return value;
} catch (const py::cast_error&) {
  throw py::type_error("it is of another type");
}

}  // namespace

std::string PythonTypeName(DataType dtype) {
  if (dtype == tensorflow::DT_HALF) return "float16";
  if (dtype == tensorflow::DT_FLOAT) return "float32";
  return dtype == tensorflow::DT_DOUBLE ? "float64" : TypeName(dtype);
}

DataType TypeFromPython(const std::string& name) {
  if (const std::optional<DataType> dtype = TypeNamed(name)) return *dtype;
  throw Invalid("TensorFlow has no type '", name, "'");
}

Tensor InMemory(const Tensor& value, bool copy) {
  if (value.bytes().empty() || (value.bytes().is_view() && !copy)) return value;
  const Page page(value.bytes().size());
  value.bytes().CopyTo(page.bytes);
  return {value.dtype(), value.dims(), page.blob};
}

void BindValues(py::module_& module) {
  py::class_<Tensor>(module, "Value", py::module_local(), py::buffer_protocol())
      .def(py::init(&FromBytes))
      .def(py::init([](const std::vector<int64_t>& dims, const std::vector<std::string>& strings) {
        return Tensor(CheckedDims(dims, strings.size()), strings);
      }))
      .def("dtype", [](const Tensor& value) { return PythonTypeName(value.dtype()); })
      .def("shape", [](const Tensor& value) { return std::vector(value.dims().begin(), value.dims().end()); })
      .def("strings",
           [](const Tensor& value) { return std::vector<py::bytes>(value.strings().begin(), value.strings().end()); })
      .def_buffer([](const Tensor& value) {
        const std::string_view bytes = value.bytes().empty() ? "" : value.bytes().view();
        return py::buffer_info(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), /*readonly=*/true);
      });
  py::class_<AttrValue>(module, "Attr", py::module_local()).def(py::init(&AttrFromPython)).def("get", AttrToPython);

  module.def("type_of_attr", TypeOfAttr);
  module.def("complete_input_types", [](std::string_view op, const std::vector<std::optional<std::string>>& names) {
    std::vector<std::optional<DataType>> types;
    for (const auto& name : names) types.push_back(name ? TypeNamed(*name) : std::nullopt);
    std::vector<std::optional<std::string>> completed;
    for (const auto& dtype : CompleteInputTypes(op, types)) {
      completed.push_back(dtype ? std::optional(PythonTypeName(*dtype)) : std::nullopt);
    }
    return completed;
  });
}

}  // namespace graph_transforms
