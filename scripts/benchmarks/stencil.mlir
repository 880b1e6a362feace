func.func private @clamp(%x: f32, %on: i1) -> f32 {
  %zero = arith.constant 0.0 : f32
  %r = scf.if %on -> f32 {
    %m = arith.maximumf %x, %zero : f32
    scf.yield %m : f32
  } else {
    scf.yield %x : f32
  }
  return %r : f32
}

func.func @blur(%in: memref<64xf32>, %out: memref<64xf32>, %n: index) {
  %true = arith.constant true
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1.0 : f32
  %any = memref.cast %in : memref<64xf32> to memref<?xf32>
  %a = arith.addi %n, %c1 : index
  %b = arith.subi %a, %c2 : index
  %steps = arith.ceildivsi %b, %c4 : index
  affine.for %i = 1 to 63 {
    %left = affine.load %any[%i - 1] : memref<?xf32>
    %right = affine.load %any[%i + 1] : memref<?xf32>
    %sum = arith.addf %left, %right : f32
    %scaled = arith.mulf %sum, %one : f32
    %kept = func.call @clamp(%scaled, %true) : (f32, i1) -> f32
    %early = arith.cmpi slt, %i, %steps : index
    %late = arith.xori %early, %true : i1
    scf.if %late {
      %root = math.sqrt %kept : f32
      memref.store %root, %out[%i] : memref<64xf32>
    }
  }
  return
}
