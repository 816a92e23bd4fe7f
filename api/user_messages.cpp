#include "ingot/ingot.h"

const char* ingot_user_message(ingot_status status) {
  switch (status) {
    case INGOT_OK: return "Nothing went wrong.";
    case INGOT_ERROR_FILE: return "A file is missing or damaged. Install the app or model again.";
    case INGOT_ERROR_UNSUPPORTED: return "This app cannot run this model. Look for an update.";
    case INGOT_ERROR_DEVICE:
      return "The graphics card could not be used. Restart the computer, and if that does not "
             "help, update the NVIDIA driver.";
    case INGOT_ERROR_MEMORY: return "There is not enough memory. Close other apps, and try again.";
    case INGOT_ERROR_SYSTEM:
      return "The system refused a request. Check that the disk has room, and that the app may "
             "write to it.";
    case INGOT_ERROR_CANCELLED: return "The work was cancelled.";
    case INGOT_ERROR_NO_DRIVER:
      return "No NVIDIA driver was found. If this computer has an NVIDIA graphics card, install "
             "its driver from nvidia.com/drivers.";
    case INGOT_ERROR_OLD_DRIVER:
      return "The NVIDIA driver is too old. Update it from nvidia.com/drivers.";
    case INGOT_ERROR_NO_GPU:
      return "The NVIDIA graphics card was not found. Check that it is connected and enabled.";
    case INGOT_ERROR_OLD_GPU:
      return "The graphics card is too old. This needs a GeForce GTX 16, an RTX 20, or a newer "
             "one.";
    case INGOT_ERROR_NO_NVRTC:
      return "A part of this app that the graphics card needs is missing. Install the app again.";
    case INGOT_ERROR_NO_CPU_MODULE:
      return "This installation cannot run without an NVIDIA graphics card.";
    case INGOT_ERROR_DEVICE_LOST:
      return "The graphics card stopped responding. Save your work, and start the app again.";
    default: return "Something went wrong inside this app. Please tell its makers.";
  }
}
