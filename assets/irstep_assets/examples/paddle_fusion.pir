{
    (%0) = "pd_op.data" () {dtype:float32,name:"x",place:Place(undefined:0),shape:[8,16],stop_gradient:[true]} : () -> tensor<8x16xf32>
    (%1) = "pd_op.data" () {dtype:float32,name:"w",place:Place(undefined:0),shape:[16,16],stop_gradient:[true]} : () -> tensor<16x16xf32>
    (%2) = "pd_op.exp" (%0) {stop_gradient:[true]} : (tensor<8x16xf32>) -> tensor<8x16xf32>
    (%3) = "pd_op.matmul" (%2, %1) {stop_gradient:[true],transpose_x:false,transpose_y:false} : (tensor<8x16xf32>, tensor<16x16xf32>) -> tensor<8x16xf32>
    (%4) = "pd_op.add" (%2, %3) {stop_gradient:[true]} : (tensor<8x16xf32>, tensor<8x16xf32>) -> tensor<8x16xf32>
    (%5) = "pd_op.tanh" (%2) {stop_gradient:[true]} : (tensor<8x16xf32>) -> tensor<8x16xf32>
    (%6) = "pd_op.multiply" (%4, %5) {stop_gradient:[true]} : (tensor<8x16xf32>, tensor<8x16xf32>) -> tensor<8x16xf32>
    (%7) = "pd_op.relu" (%6) {stop_gradient:[true]} : (tensor<8x16xf32>) -> tensor<8x16xf32>
    (%8) = "pd_op.full_int_array" () {dtype:int64,place:Place(cpu),stop_gradient:[true],value:[1]} : () -> tensor<1xi64>
    (%9) = "pd_op.sum" (%7, %8) {dtype:Undefined,keepdim:false,stop_gradient:[true]} : (tensor<8x16xf32>, tensor<1xi64>) -> tensor<8xf32>
    (%10) = "pd_op.fetch" (%9) {col:0,name:"out",stop_gradient:[true]} : (tensor<8xf32>) -> tensor<8xf32>
}
