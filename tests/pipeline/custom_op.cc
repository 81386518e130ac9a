// A custom op for the tests of --load_library: multiplies by an attribute that has a default.

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace {

class AmplifyOp : public tensorflow::OpKernel {
 public:
  explicit AmplifyOp(tensorflow::OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("gain", &gain_));
  }

  void Compute(tensorflow::OpKernelContext* context) override {
    tensorflow::Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, context->input(0).shape(), &output));
    output->flat<float>() = context->input(0).flat<float>() * gain_;
  }

 private:
  float gain_;
};

REGISTER_OP("Amplify")
    .Input("x: float")
    .Output("y: float")
    .Attr("gain: float = 3.0")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape);
REGISTER_KERNEL_BUILDER(Name("Amplify").Device(tensorflow::DEVICE_CPU), AmplifyOp);

}  // namespace
