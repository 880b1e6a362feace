module {
  func.func @distance(%arg0: f32, %arg1: f32, %arg2: memref<f32>) -> f32 {
    %0 = arith.subf %arg0, %arg1 : f32
    %1 = arith.subf %arg0, %arg1 : f32
    %2 = arith.mulf %0, %arg0 : f32
    %3 = arith.mulf %arg0, %1 : f32
    %4 = math.exp %2 : f32
    %5 = memref.load %arg2[] : memref<f32>
    %6 = memref.load %arg2[] : memref<f32>
    %7 = arith.addf %2, %5 : f32
    %8 = arith.addf %3, %6 : f32
    memref.store %7, %arg2[] : memref<f32>
    %9 = memref.load %arg2[] : memref<f32>
    %10 = arith.mulf %8, %9 : f32
    return %10 : f32
  }
}
