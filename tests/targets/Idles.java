// Says that it runs, then echoes its input.
public class Idles {
    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        var input = new java.io.BufferedReader(new java.io.InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;)
            System.out.println(line);
    }
}
